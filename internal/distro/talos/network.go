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

func (p *patch) host(n Node) {
	hostname, resolver := id{kind: "HostnameConfig"}, id{kind: "ResolverConfig"}
	set(p, place{hostname, "auto"}, "off") // Talos generates `stable`, which rules out a name.
	set(p, place{hostname, "hostname"}, n.Hostname)
	for _, server := range n.DNSServers {
		set(p, place{resolver, "nameservers"}, []address{{server}})
	}
	if len(n.DNSSearch) > 0 {
		set(p, place{resolver, "searchDomains.domains"}, n.DNSSearch)
	}
	if len(n.NTP) > 0 {
		set(p, place{id{kind: "TimeSyncConfig"}, "ntp.servers"}, n.NTP)
	}
}

// links gives the default route to the first NIC with a gateway, or else to the first with DHCP.
func (p *patch) links(n Node, controlPlane bool) {
	preferred := n.defaultRoute()
	for i, network := range n.Networks {
		name, metric := fmt.Sprintf("eth%d", i), fallbackMetric+i
		if i == preferred {
			metric = 0
		}
		link := id{"LinkConfig", name}
		set(p, place{link, "up"}, true)
		if network.MTU > 0 {
			set(p, place{link, "mtu"}, network.MTU)
		}
		if prefix, ok := network.static(); ok {
			set(p, place{link, "addresses"}, []address{{prefix.String()}})
		}
		if network.Gateway != "" {
			set(p, place{link, "routes"}, []route{{Gateway: network.Gateway, Metric: metric}})
		}
		for _, r := range network.Routes {
			set(p, place{link, "routes"}, []route{{Destination: r.To, Gateway: r.Via}})
		}
		if network.dhcp() { // Any LinkConfig turns Talos's own DHCP off.
			lease := id{"DHCPv4Config", name}
			set(p, place{lease, "ignoreHostname"}, true)
			if metric > 0 {
				set(p, place{lease, "routeMetric"}, metric)
			}
		}
		if network.VIP != "" && controlPlane {
			set(p, place{id{"Layer2VIPConfig", network.VIP}, "link"}, name)
		}
	}
}

func (n Node) defaultRoute() int {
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

// own is the first NIC's static address alone, as a CIDR, or "".
func (n Node) own() string {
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
