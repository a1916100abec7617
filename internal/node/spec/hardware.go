package spec

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/vm"
)

// FirstHardware is what a clone is given before its first boot: the spec, what every node needs,
// and defaults for what the template leaves unset.
func (s Node) FirstHardware(listing *proxmox.Listing, have proxmox.Settings, id int) proxmox.Settings {
	want := proxmox.Settings{}
	for key, value := range map[string]string{"serial0": "socket", "scsihw": "virtio-scsi-single"} {
		if have[key] == "" {
			want[key] = value
		}
	}
	for _, attribute := range attributes {
		maps.Copy(want, attribute.fallbacks(have))
	}
	// The kubelet reads the memory size once, and a balloon would take it back from under the pods.
	want["balloon"] = "0"
	if s.Cores != 0 && have.VCPUs() != have.Cores() {
		want["sockets"], want["vcpus"] = "1", ""
	}
	for _, drive := range have.Drives() {
		if drive.IsDisk() && drive.Owner() == id {
			storage, _ := listing.Storage(drive.Storage(), "")
			want[drive.Slot] = drive.Properties.With("cache", proxmox.CacheMode(storage)).String()
		}
	}
	if disk, _ := proxmox.BootDisk(have, id); !slices.Contains(have.BootOrder(), disk.Slot) {
		want["boot"] = "order=" + disk.Slot
	}
	want["smbios1"] = withSerial(have, s.serial(have, id))
	maps.Copy(want, s.Changes(have))
	maps.Copy(want, s.NICSettings(have, true))
	return want
}

// pciSettings keeps each wanted mapping in its slot, and leaves devices without a mapping alone.
func pciSettings(have proxmox.Settings, prefix string, mappings []string) proxmox.Settings {
	want := proxmox.Settings{}
	missing := slices.Clone(mappings)
	for _, key := range have.Numbered(prefix) {
		name := have.Properties(key).Get("mapping")
		if i := slices.Index(missing, name); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else if name != "" {
			want[key] = ""
		}
	}
	for slot := 0; len(missing) > 0; slot++ {
		key := prefix + strconv.Itoa(slot)
		if _, freed := want[key]; have[key] != "" && !freed {
			continue
		}
		want[key], missing = "mapping="+missing[0], missing[1:]
		if strings.Contains(have["machine"], "q35") {
			want[key] += ",pcie=1"
		}
	}
	return want
}

// serial is the SMBIOS serial, from which the CSI driver takes the VM id and Talos its hostname.
func (s Node) serial(have proxmox.Settings, id int) string {
	serial := fmt.Sprintf("h=%s;i=%d", s.Name, id)
	// Proxmox drops the hostname beside a user snippet. With this prefix cloud-init reads it here.
	userSnippet := s.CloudInit.UserDataVolume != "" || have.Properties("cicustom").Get("user") != ""
	if userSnippet && s.CloudInit.DeliveredBy() == ByProxmox {
		return "ds=nocloud;" + serial
	}
	return serial
}

// withSerial returns the VM's smbios1 with a new serial. It merges, since writing it afresh would drop the UUID.
func withSerial(have proxmox.Settings, serial string) string {
	smbios := have.Properties("smbios1")
	for _, key := range []string{"family", "manufacturer", "product", "sku", "version"} {
		smbios = smbios.With(key, base64.StdEncoding.EncodeToString([]byte(smbiosField(have, key))))
	}
	return smbios.With("serial", base64.StdEncoding.EncodeToString([]byte(serial))).With("base64", "1").String()
}

func smbiosField(have proxmox.Settings, key string) string {
	smbios := have.Properties("smbios1")
	decoded, err := base64.StdEncoding.DecodeString(smbios.Get(key))
	if err != nil || !proxmox.Enabled(smbios.Get("base64")) {
		return smbios.Get(key)
	}
	return string(decoded)
}

// HasOurSerial tells that this provider wrote the VM's SMBIOS serial. An imported VM has none until it is rebuilt.
func HasOurSerial(have proxmox.Settings) bool {
	return strings.Contains(smbiosField(have, "serial"), ";i=")
}

var instanceTypeName = regexp.MustCompile(`^[a-zA-Z0-9_.-]+$`)

// InstanceType is what the Proxmox CCM labels the Node with: the SKU, else the size, rounded down.
func InstanceType(have proxmox.Settings) string {
	if sku := smbiosField(have, "sku"); instanceTypeName.MatchString(sku) {
		return sku
	}
	return fmt.Sprintf("%dVCPU-%dGB", have.VCPUs(), have.MemoryMiB()/1024)
}

// WasConfigured tells whether a create got as far as writing the VM's hardware.
func WasConfigured(m *vm.Machine) bool {
	return strings.HasSuffix(smbiosField(m.Config.Next, "serial"), ";i="+strconv.Itoa(m.At.ID))
}

// DefaultBridge is the one that Proxmox's installer makes.
const DefaultBridge = "vmbr0"

// NetworksOn returns the NICs to write. A template without any gets one, or the node could not join.
func (s Node) NetworksOn(have proxmox.Settings) []Network {
	if s.Networks == nil && len(have.NICs()) == 0 {
		return []Network{{Address: addressing.DHCP}}
	}
	return s.Networks
}

// NICSettings returns the settings of the NICs and their addresses. Only before a first boot may it remove a NIC
// or change an MTU, which replugs the NIC.
func (s Node) NICSettings(have proxmox.Settings, firstBoot bool) proxmox.Settings {
	want := proxmox.Settings{}
	networks := s.NetworksOn(have)
	for i, n := range networks {
		nic := have.NIC(i)
		device := nic.WithMAC(cmp.Or(n.MAC, nic.MAC(), newMAC(have))).
			With("bridge", cmp.Or(n.Bridge, nic.Properties.Get("bridge"), DefaultBridge))
		// Naming no bridge keeps the template's whole attachment, its VLAN too.
		if n.Bridge != "" || n.VLAN != 0 {
			device = device.With("tag", numberOrNone(n.VLAN))
		}
		if n.MTU != 0 && (firstBoot || nic.MAC() == "") {
			device = device.With("mtu", strconv.Itoa(n.MTU))
		}
		want["net"+strconv.Itoa(i)] = device.String()
		want["ipconfig"+strconv.Itoa(i)] = nic.IPConfig.With("ip", n.Address).With("gw", n.Gateway).
			With("ip6", n.IPv6Address).With("gw6", n.IPv6Gateway).String()
	}
	if !firstBoot {
		return want
	}
	for i, nic := range have.NICs() {
		n := strconv.Itoa(nic.Index)
		switch {
		case s.Networks != nil && nic.Index >= len(networks):
			want["net"+n], want["ipconfig"+n] = "", ""
		case s.Networks == nil && (i == 0 && len(nic.IPConfig) == 0 || hasStaticAddress(nic)):
			// A template's static address would be every node's.
			want["ipconfig"+n] = "ip=dhcp"
		}
	}
	return want
}

func hasStaticAddress(nic proxmox.NIC) bool {
	n := FoundNetwork(nic)
	return addressing.Static(n.Address) != "" || addressing.Static(n.IPv6Address) != ""
}

func numberOrNone(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// newMAC is made here because the network config must name it before the NIC exists. It keeps
// the datacenter's prefix where the first NIC shows it.
func newMAC(have proxmox.Settings) string {
	prefix := "BC:24:11"
	if mac := have.NIC(0).MAC(); mac != "" {
		prefix = mac[:len(prefix)]
	}
	var tail [3]byte
	rand.Read(tail[:])
	return fmt.Sprintf("%s:%02X:%02X:%02X", prefix, tail[0], tail[1], tail[2])
}

// FoundNetwork describes a NIC as a spec would.
func FoundNetwork(nic proxmox.NIC) Network {
	n := Network{
		Bridge: nic.Properties.Get("bridge"), VLAN: nic.VLAN(), MTU: nic.MTU(), MAC: nic.MAC(),
		Address: cmp.Or(nic.IPConfig.Get("ip"), addressing.None), Gateway: nic.IPConfig.Get("gw"),
		IPv6Address: nic.IPConfig.Get("ip6"), IPv6Gateway: nic.IPConfig.Get("gw6"),
	}
	_ = n.normalize(nic.Index) // A value that Proxmox accepts and we do not stays as it is, and shows as a difference.
	return n
}

// limitedTo returns a found NIC with only the fields that want governs, so that the two compare.
func (n Network) limitedTo(want Network) Network {
	n.MTU = want.MTU
	if want.MAC == "" {
		n.MAC = ""
	}
	if want.Bridge == "" {
		n.Bridge = ""
		if want.VLAN == 0 {
			n.VLAN = 0
		}
	}
	return n
}

// FoundNetworks returns what the VM has in place of the wanted NICs. Any further NICs are someone else's.
func FoundNetworks(have proxmox.Settings, want []Network) []Network {
	found := slices.Clone(want)
	for i := range want {
		nic := have.NIC(i)
		if nic.MAC() == "" {
			return found[:i]
		}
		found[i] = FoundNetwork(nic).limitedTo(want[i])
		// An imported VM may get its addresses in ways that Proxmox knows nothing of.
		if f, w := &found[i], want[i]; len(nic.IPConfig) == 0 && !HasOurSerial(have) {
			f.Address, f.Gateway, f.IPv6Address, f.IPv6Gateway = w.Address, w.Gateway, w.IPv6Address, w.IPv6Gateway
		}
	}
	return found
}

// StaticAddresses returns the node's primary addresses, each empty unless it is static.
func (s Node) StaticAddresses() (v4, v6 string) {
	for _, n := range s.Networks {
		v4, v6 = cmp.Or(v4, n.Address), cmp.Or(v6, n.IPv6Address)
	}
	return addressing.Static(v4), addressing.Static(v6)
}

// AddressIsStatic tells that the node has an address which is known without asking the guest.
func (s Node) AddressIsStatic() bool {
	v4, v6 := s.StaticAddresses()
	return v4 != "" || v6 != ""
}

// UnfilteredNICs returns the NICs that bypass the firewall, as they should be. One without a bridge
// cannot be filtered, and any edit would replug it.
func UnfilteredNICs(have proxmox.Settings) proxmox.Settings {
	want := proxmox.Settings{}
	for _, nic := range have.NICs() {
		if nic.Properties.Get("bridge") != "" && !proxmox.Enabled(nic.Properties.Get("firewall")) {
			want["net"+strconv.Itoa(nic.Index)] = nic.Properties.With("firewall", "1").String()
		}
	}
	return want
}

// BridgeMTU is the mtu value that makes a VirtIO NIC take its bridge's MTU at each start. On Proxmox 8 that is not
// the default.
const BridgeMTU = 1
