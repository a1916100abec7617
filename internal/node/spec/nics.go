package spec

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/client/proxmox"
)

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
		// Until a first boot has told the guest of a side network, it might take a route from that by itself.
		if n.NoDefaultRoute && firstBoot {
			device = device.With("link_down", "")
		} else if n.NoDefaultRoute && nic.MAC() == "" {
			device = device.With("link_down", "1")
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
	n.MTU, n.NoDefaultRoute = want.MTU, want.NoDefaultRoute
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
		if !n.NoDefaultRoute {
			v4, v6 = cmp.Or(v4, n.Address), cmp.Or(v6, n.IPv6Address)
		}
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
