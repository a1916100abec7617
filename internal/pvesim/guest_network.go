package pvesim

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"terraform-provider-pve/internal/pvesim/nocloud"
)

var (
	leaseRange     = netip.MustParsePrefix("198.18.0.0/16") // reserved for benchmarks
	autoRange      = netip.MustParsePrefix("2001:db8:0:1::/64")
	linkLocalRange = netip.MustParsePrefix("fe80::/64")
)

func (c config) mac(key string) string { return strings.ToLower(netFormat.Parse(c[key])["macaddr"]) }

// nics sets up a booted guest's NICs as its network-config says.
func (s *Server) nics(v *vm) (nics []Interface) {
	for i, key := range v.config.keys("net") {
		mac := v.config.mac(key)
		link := nocloud.Configure(v.run.system.networkConfig, fmt.Sprintf("ens%d", 18+keyNumber(key)), mac, i == 0)
		prefixes := link.Static
		if link.DHCP4 {
			prefixes = append(prefixes, s.lease(mac))
		}
		if link.Auto6 {
			prefixes = append(prefixes, eui64(autoRange, mac))
		}
		nic := Interface{Name: link.Name, MAC: mac}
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
func (s *Server) lease(mac string) netip.Prefix {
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
