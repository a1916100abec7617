package nocloud

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Link is how the guest sets up one NIC.
type Link struct {
	Name         string
	Static       []netip.Prefix
	DHCP4, Auto6 bool // Auto6 stands for both DHCPv6 and SLAAC
}

type network struct {
	Network *network `yaml:"network"`
	Version int      `yaml:"version"`
	Config  []struct {
		Type    string   `yaml:"type"`
		Name    string   `yaml:"name"`
		MAC     string   `yaml:"mac_address"`
		Subnets []subnet `yaml:"subnets"`
	} `yaml:"config"`
	Ethernets map[string]ethernet `yaml:"ethernets"`
}

type subnet struct {
	Type    string `yaml:"type"`
	Address string `yaml:"address"`
	Netmask string `yaml:"netmask"`
}

type ethernet struct {
	Match struct {
		MAC  string `yaml:"macaddress"`
		Name string `yaml:"name"`
	} `yaml:"match"`
	SetName   string   `yaml:"set-name"`
	Addresses []string `yaml:"addresses"`
	DHCP4     bool     `yaml:"dhcp4"`
	DHCP6     bool     `yaml:"dhcp6"`
	AcceptRA  bool     `yaml:"accept-ra"`
}

// Configure applies a network-config of version 1 or 2 to the NIC that the kernel named so. Without
// a usable config, cloud-init falls back to DHCP on the first NIC.
func Configure(config []byte, name, mac string, first bool) Link {
	var n network
	if yaml.Unmarshal(config, &n) == nil && n.Network != nil {
		n = *n.Network
	}
	switch n.Version {
	case 1:
		return n.version1(name, mac)
	case 2:
		return n.version2(name, mac)
	}
	return Link{Name: name, DHCP4: first}
}

func (n network) version1(name, mac string) Link {
	link := Link{Name: name}
	for _, entry := range n.Config {
		matches := strings.EqualFold(entry.MAC, mac) || (entry.MAC == "" && entry.Name == name)
		if entry.Type != "physical" || !matches {
			continue
		}
		link.Name = cmp.Or(entry.Name, name)
		for _, s := range entry.Subnets {
			switch s.Type {
			case "dhcp", "dhcp4":
				link.DHCP4 = true
			case "dhcp6", "ipv6_slaac", "ipv6_dhcpv6-stateful", "ipv6_dhcpv6-stateless":
				link.Auto6 = true
			case "static", "static6":
				link.add(s.Address, s.Netmask)
			}
		}
	}
	return link
}

func (n network) version2(name, mac string) Link {
	for _, id := range slices.Sorted(maps.Keys(n.Ethernets)) {
		e := n.Ethernets[id]
		byName, _ := path.Match(cmp.Or(e.Match.Name, id), name)
		if strings.EqualFold(e.Match.MAC, mac) || (e.Match.MAC == "" && byName) {
			link := Link{Name: cmp.Or(e.SetName, name), DHCP4: e.DHCP4, Auto6: e.DHCP6 || e.AcceptRA}
			for _, address := range e.Addresses {
				link.add(address, "")
			}
			return link
		}
	}
	return Link{Name: name}
}

func (l *Link) add(address, netmask string) {
	if prefix, err := netip.ParsePrefix(address); err == nil {
		l.Static = append(l.Static, prefix)
		return
	}
	ip, err := netip.ParseAddr(address)
	mask, maskErr := netip.ParseAddr(netmask)
	if bits, _ := net.IPMask(mask.AsSlice()).Size(); err == nil && maskErr == nil && bits <= ip.BitLen() {
		l.Static = append(l.Static, netip.PrefixFrom(ip, bits))
	}
}
