package boot

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"

	"terraform-provider-pve/internal/pvesim/nocloud"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/world"
)

var (
	leaseRange     = netip.MustParsePrefix("198.18.0.0/16") // reserved for benchmarks
	autoRange      = netip.MustParsePrefix("2001:db8:0:1::/64")
	linkLocalRange = netip.MustParsePrefix("fe80::/64")
)

// NICs sets up a booted guest's NICs as its network-config says.
func (s *Service) NICs(v *vm.VM) (nics []world.Interface) {
	for i, key := range v.Config.Keys("net") {
		mac := v.Config.MAC(key)
		link := nocloud.Configure(v.Process.OS.NetworkConfig, fmt.Sprintf("ens%d", 18+qemuconf.KeyNumber(key)), mac, i == 0)
		prefixes := link.Static
		if link.DHCP4 {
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
