// Package boot is a VM's cold start: its cloud-init drive, the checks of its hardware, and the guest that then boots
// and answers through its agent, simulated or real.
package boot

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/nocloud"
	"terraform-provider-pve/internal/pvesim/proxmox/node"
	"terraform-provider-pve/internal/pvesim/proxmox/sdn"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/world"
)

// Service turns VMs on and off, and plays what their guests do as they boot.
type Service struct {
	Cluster  *cluster.Cluster
	Nodes    *node.Service
	SDN      *sdn.State
	Storages *storage.Registry
	VMs      *vm.Registry

	behaviours map[string]world.GuestBehaviour // by the VM's name
	leases     map[netip.Addr]string           // MACs by address
}

func (s *Service) Routes() []api.Route {
	return slices.Concat(s.cloudInitRoutes(), s.agentRoutes(), s.commandRoutes())
}

// SetBehaviour also lets the guests boot that the old behaviour held back.
func (s *Service) SetBehaviour(vmName string, b world.GuestBehaviour) {
	if s.behaviours == nil {
		s.behaviours = map[string]world.GuestBehaviour{}
	}
	s.behaviours[vmName] = b
	for _, v := range s.VMs.ByID {
		if v.Process != nil && time.Since(v.Process.Started) >= s.Cluster.Options.BootTime {
			s.boot(v)
		}
	}
	s.Cluster.Notify()
}

func (s *Service) Behaviour(v *vm.VM) world.GuestBehaviour {
	if b, ok := s.behaviours[v.Config["name"]]; ok {
		return b
	}
	return s.Cluster.Options.World.Guests
}

// PowerOn is a cold start.
func (s *Service) PowerOn(j *task.Job, v *vm.VM) error {
	files, seeded, err := s.GenerateCloudInit(j, v)
	if err == nil {
		err = s.checkHardware(j, v)
	}
	if err != nil {
		return err
	}
	r := &vm.Process{PID: j.NextPID(), Started: time.Now(), Paused: v.Config.Flag("freeze")}
	if r.Devices, err = s.Nodes.ReserveDevices(j.Options.World, v); err != nil {
		return err
	}
	if err := s.startMachine(j, v, r); err != nil {
		return err
	}
	if attached, ok := s.attachedSeed(j, v); ok && !seeded {
		files, seeded = attached, true
	}
	r.OS = s.bootSystem(j, v)
	if r.OS != nil && seeded && r.OS.InstanceID != files.InstanceID() {
		r.OS.InstanceID, r.OS.NetworkConfig = files.InstanceID(), files.NetworkConfig
		r.OS.Hostname, r.OS.Bootstrapped = cmp.Or(files.Hostname(), r.OS.Hostname), false
		r.OS.System = guest.NewSystem(files.MetaData, files.UserData)
	}
	r.Guest = guest.VM{
		ID: v.ID, UUID: qemuconf.SMBIOSFormat.Parse(v.Config["smbios1"])["uuid"], BootID: uuid.NewString(),
		Cores: v.Config.VCPUs(), MemoryMiB: v.Config.MemoryMiB(),
		MetaData: files.MetaData, UserData: files.UserData, VendorData: files.VendorData, NetworkConfig: files.NetworkConfig,
	}
	if v.Process = r; j.Options.BootTime == 0 {
		s.boot(v)
		return nil
	}
	j.RunLater(j.Options.BootTime, func() {
		if v.Process == r {
			s.boot(v)
		}
	})
	return nil
}

func (s *Service) attachedSeed(j *task.Job, v *vm.VM) (nocloud.Files, bool) {
	for _, d := range v.Config.Drives() {
		if _, img, err := s.Storages.Open(j, d.File()); err == nil {
			if files, ok := nocloud.ReadImage(img.Data); ok {
				return files, true
			}
		}
	}
	return nocloud.Files{}, false
}

// bootSystem takes the first boot disk that is not a seed to hold an operating system.
func (s *Service) bootSystem(j *task.Job, v *vm.VM) *storage.InstalledOS {
	for _, d := range v.Config.BootDisks() {
		_, img, err := s.Storages.Open(j, d.File())
		if err != nil {
			continue
		}
		if _, isSeed := nocloud.ReadImage(img.Data); !isSeed {
			img.OS = cmp.Or(img.OS, &storage.InstalledOS{InstallID: uuid.NewString()})
			return img.OS
		}
	}
	return nil
}

func (s *Service) boot(v *vm.VM) {
	r := v.Process
	if r.OS == nil || !r.Booted && (s.Behaviour(v).NeverBoots || r.Paused && v.Config.Flag("freeze")) {
		return
	}
	if !r.Booted {
		s.markBooted(v)
	}
	advanceBootstrap(r, s.Behaviour(v).Bootstrap)
	s.advanceUpgrade(v)
	if !r.Announced && r.Bootstrap.StartsKubelet() && s.Cluster.Options.Observer != nil {
		r.Announced = true
		s.Cluster.Options.Observer.Booted(r.Guest)
	}
	s.Cluster.Notify()
}

func (s *Service) markBooted(v *vm.VM) {
	r := v.Process
	r.Booted = true
	r.Guest.Host, r.Guest.InstallID, r.Guest.Hostname = v.Host.Name, r.OS.InstallID, cmp.Or(r.OS.Hostname, v.Config["name"])
	for _, nic := range s.configureNICs(v) {
		for _, address := range nic.Addresses {
			if ip := netip.MustParsePrefix(address).Addr(); !ip.IsLinkLocalUnicast() {
				r.Guest.Addresses = append(r.Guest.Addresses, ip)
			}
		}
	}
}

func (s *Service) PowerOff(v *vm.VM) {
	if v.Process != nil && v.Process.Announced {
		s.Cluster.Options.Observer.Stopped(v.Process.Guest)
	}
	if v.Process != nil && v.Process.Machine != nil {
		v.Process.Machine.Stop()
	}
	v.Process = nil
	s.Cluster.Notify()
}

func advanceBootstrap(r *vm.Process, b world.BootstrapBehaviour) {
	reports := nocloud.Reports(r.Guest.UserData) || nocloud.Reports(r.Guest.VendorData)
	if reports && r.Machine == nil && !r.OS.Bootstrapped && r.Bootstrap.Failure == "" {
		r.Bootstrap, r.OS.Bootstrapped = b, b.Succeeded()
	}
}

var (
	leaseRange     = netip.MustParsePrefix("198.18.0.0/16") // reserved for benchmarks
	autoRange      = netip.MustParsePrefix("2001:db8:0:1::/64")
	linkLocalRange = netip.MustParsePrefix("fe80::/64")
)

// configureNICs sets up a booted guest's NICs as its network-config says.
func (s *Service) configureNICs(v *vm.VM) (nics []world.Interface) {
	for i, key := range v.Config.Keys("net") {
		mac := v.Config.MAC(key)
		link := nocloud.Configure(v.Process.OS.NetworkConfig, fmt.Sprintf("ens%d", 18+qemuconf.KeyNumber(key)), mac, i == 0)
		prefixes := link.Static
		if link.DHCP4 && qemuconf.NetFormat.Parse(v.Config[key])["link_down"] != "1" {
			prefixes = append(prefixes, s.lease(mac))
		}
		if link.Auto6 {
			prefixes = append(prefixes, eui64(autoRange, mac))
		}
		nic := world.Interface{Name: link.Name, MAC: mac}
		if len(prefixes) > 0 { // a link that nothing configures stays down
			for _, prefix := range append(prefixes, eui64(linkLocalRange, mac)) {
				nic.Addresses = append(nic.Addresses, prefix.String())
			}
		}
		nics = append(nics, nic)
	}
	return nics
}

// lease gives a MAC the same address every time, and no other MAC that address.
func (s *Service) lease(mac string) netip.Prefix {
	if s.leases == nil {
		s.leases = map[netip.Addr]string{}
	}
	sum := sha256.Sum256([]byte(mac))
	for n := binary.BigEndian.Uint16(sum[:]); ; n++ {
		octets := leaseRange.Addr().As4()
		binary.BigEndian.PutUint16(octets[2:], n)
		ip := netip.AddrFrom4(octets)
		if holder, taken := s.leases[ip]; (!taken || holder == mac) && octets[3] > 1 && octets[3] < 255 {
			s.leases[ip] = mac
			return netip.PrefixFrom(ip, leaseRange.Bits())
		}
	}
}

func eui64(network netip.Prefix, mac string) netip.Prefix {
	octets := network.Addr().As16()
	if hw, err := net.ParseMAC(mac); err == nil {
		copy(octets[8:], []byte{hw[0] ^ 2, hw[1], hw[2], 0xff, 0xfe, hw[3], hw[4], hw[5]})
	}
	return netip.PrefixFrom(netip.AddrFrom16(octets), network.Bits())
}
