package talos

import (
	"fmt"
	"net/netip"
)

// fallbackMetric is above the 1024 that Talos gives a default route.
const fallbackMetric = 4096

type address struct {
	Address string `yaml:"address"`
}

type route struct {
	Destination string `yaml:"destination,omitempty"` // empty for the default route
	Gateway     string `yaml:"gateway,omitempty"`
	Metric      int    `yaml:"metric,omitempty"`
}

func (p *patch) setHost(n Node) {
	hostname, resolver := documentID{kind: "HostnameConfig"}, documentID{kind: "ResolverConfig"}
	set(p, location{hostname, "auto"}, "off") // Talos generates `stable`, which rules out a name.
	set(p, location{hostname, "hostname"}, n.Hostname)
	for _, server := range n.DNSServers {
		set(p, location{resolver, "nameservers"}, []address{{server}})
	}
	if len(n.DNSSearch) > 0 {
		set(p, location{resolver, "searchDomains.domains"}, n.DNSSearch)
	}
	if len(n.NTP) > 0 {
		set(p, location{documentID{kind: "TimeSyncConfig"}, "ntp.servers"}, n.NTP)
	}
}

// setLinks gives the default route to the first NIC with a gateway, or else to the first with DHCP.
func (p *patch) setLinks(n Node, controlPlane bool) {
	preferred := n.defaultRouteNIC()
	for i, network := range n.Networks {
		name, metric := fmt.Sprintf("eth%d", i), fallbackMetric+i
		if i == preferred {
			metric = 0
		}
		link := documentID{"LinkConfig", name}
		set(p, location{link, "up"}, true)
		if network.MTU > 0 {
			set(p, location{link, "mtu"}, network.MTU)
		}
		if prefix, ok := network.static(); ok {
			set(p, location{link, "addresses"}, []address{{prefix.String()}})
		}
		if network.Gateway != "" {
			set(p, location{link, "routes"}, []route{{Gateway: network.Gateway, Metric: metric}})
		}
		for _, r := range network.Routes {
			set(p, location{link, "routes"}, []route{{Destination: r.To, Gateway: r.Via}})
		}
		if network.dhcp() { // Any LinkConfig turns Talos's own DHCP off.
			lease := documentID{"DHCPv4Config", name}
			set(p, location{lease, "ignoreHostname"}, true)
			if metric > 0 {
				set(p, location{lease, "routeMetric"}, metric)
			}
		}
		if network.VIP != "" && controlPlane {
			set(p, location{documentID{"Layer2VIPConfig", network.VIP}, "link"}, name)
		}
	}
}

func (n Node) defaultRouteNIC() int {
	first := -1
	for i, network := range n.Networks {
		if network.Gateway != "" {
			return i
		}
		if network.dhcp() && first < 0 {
			first = i
		}
	}
	return first
}

// staticAddressCIDR is the first NIC's static address alone, as a CIDR, or "".
func (n Node) staticAddressCIDR() string {
	if len(n.Networks) > 0 {
		if prefix, ok := n.Networks[0].static(); ok {
			return netip.PrefixFrom(prefix.Addr(), prefix.Addr().BitLen()).String()
		}
	}
	return ""
}

func (n Network) dhcp() bool { return n.Address == "" || n.Address == "dhcp" }

func (n Network) static() (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(n.Address)
	return prefix, err == nil
}
