package cloudinit

import (
	"fmt"
	"net/netip"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// NIC is one network interface, named eth0, eth1… by its position.
type NIC struct {
	MAC string
	MTU int // 0 keeps the device's own
	// Address is a CIDR, "dhcp" or "" for none. IPv6Address may also be "auto", for SLAAC.
	Address, Gateway, IPv6Address, IPv6Gateway string
	// NoDefaultRoute takes nothing but its address from the network. It has no gateway and a static IPv6 address, if any.
	NoDefaultRoute bool
}

// secondaryMetric is above the metric that netplan, ifupdown or Talos gives a first default route.
const secondaryMetric = 4096

// sideMetric puts a side network's route last where cloud-init's renderer cannot refuse it, as with ifupdown.
const sideMetric = 2 * secondaryMetric

// networkV2 is version 2 of the format, because version 1 loses name servers beside DHCP.
type networkV2 struct {
	Version   int                 `yaml:"version"`
	Ethernets map[string]ethernet `yaml:"ethernets"`
}

type ethernet struct {
	Match struct {
		MAC quoted `yaml:"macaddress,omitempty"`
	} `yaml:"match,omitempty"`
	SetName        string        `yaml:"set-name,omitempty"`
	MTU            int           `yaml:"mtu,omitempty"`
	DHCP4          bool          `yaml:"dhcp4,omitempty"`
	DHCP6          bool          `yaml:"dhcp6,omitempty"`
	DHCP4Overrides dhcpOverrides `yaml:"dhcp4-overrides,omitempty"`
	DHCP6Overrides dhcpOverrides `yaml:"dhcp6-overrides,omitempty"`
	DHCPIdentifier string        `yaml:"dhcp-identifier,omitempty"`
	AcceptRA       *bool         `yaml:"accept-ra,omitempty"`
	Optional       bool          `yaml:"optional,omitempty"`
	Addresses      []quoted      `yaml:"addresses,omitempty"`
	// netplan calls these two deprecated, but a default route under `routes` needs net-tools on
	// ifupdown images, and older Talos ignores it.
	Gateway4    quoted  `yaml:"gateway4,omitempty"`
	Gateway6    quoted  `yaml:"gateway6,omitempty"`
	Routes      []route `yaml:"routes,omitempty"`
	Nameservers struct {
		Addresses []quoted `yaml:"addresses,omitempty"`
		Search    []quoted `yaml:"search,omitempty"`
	} `yaml:"nameservers,omitempty"`
}

type dhcpOverrides struct {
	UseDNS      *bool `yaml:"use-dns,omitempty"`
	UseDomains  *bool `yaml:"use-domains,omitempty"`
	UseMTU      *bool `yaml:"use-mtu,omitempty"`
	UseNTP      *bool `yaml:"use-ntp,omitempty"`
	UseRoutes   *bool `yaml:"use-routes,omitempty"`
	RouteMetric int   `yaml:"route-metric,omitempty"`
}

type route struct {
	To     quoted `yaml:"to"`
	Via    quoted `yaml:"via"`
	Scope  string `yaml:"scope,omitempty"`
	Metric int    `yaml:"metric,omitempty"`
}

// networkConfig gives each family's default route to the first NIC with a gateway, or else to the
// first with DHCP. The others' routes are fallbacks.
func (s Seed) networkConfig() ([]byte, error) {
	if len(s.NetworkData) > 0 {
		return s.NetworkData, nil
	}
	config := networkV2{Version: 2, Ethernets: map[string]ethernet{}}
	var routed4, routed6, resolves bool
	for i, nic := range s.NICs {
		name := fmt.Sprintf("eth%d", i)
		eth := ethernet{
			MTU:      nic.MTU,
			DHCP4:    nic.Address == "dhcp",
			DHCP6:    nic.IPv6Address == "dhcp",
			Optional: nic.NoDefaultRoute,
		}
		if dynamic := nic.IPv6Address == "dhcp" || nic.IPv6Address == "auto"; dynamic || nic.NoDefaultRoute {
			eth.AcceptRA = new(!nic.NoDefaultRoute)
		}
		if eth.DHCP4 { // The default follows from the machine id, which is still the template's at the first request.
			eth.DHCPIdentifier = "mac"
		}
		if nic.MAC != "" {
			eth.Match.MAC, eth.SetName = quoted(strings.ToLower(nic.MAC)), name
		}
		var err error
		if eth.Gateway4, err = eth.addStatic(i, "", nic.Address, nic.Gateway, routed4); err != nil {
			return nil, err
		}
		if eth.Gateway6, err = eth.addStatic(i, "ipv6_", nic.IPv6Address, nic.IPv6Gateway, routed6); err != nil {
			return nil, err
		}
		eth.overrideDHCP(s.overrides(i))
		routed4, routed6 = routed4 || eth.Gateway4 != "", routed6 || eth.Gateway6 != ""
		if !resolves && !nic.NoDefaultRoute && nic.Address+nic.IPv6Address != "" {
			eth.Nameservers.Addresses, eth.Nameservers.Search = quoteAll(s.DNSServers), quoteAll(s.DNSSearch)
			resolves = true
		}
		config.Ethernets[name] = eth
	}
	return marshalYAML(config)
}

// overrides keeps a DHCP server from undoing what the user set.
func (s Seed) overrides(index int) dhcpOverrides {
	var overrides dhcpOverrides
	if s.DNSServers != nil {
		overrides.UseDNS = new(false)
	}
	if s.DNSSearch != nil && len(s.DNSSearch) == 0 {
		overrides.UseDomains = new(false)
	}
	if s.NICs[index].MTU > 0 {
		overrides.UseMTU = new(false)
	}
	if s.NICs[index].NoDefaultRoute {
		overrides.UseDNS, overrides.UseDomains, overrides.UseNTP, overrides.UseRoutes = new(false), new(false), new(false), new(false)
		overrides.RouteMetric = sideMetric + index
		return overrides
	}
	for i, other := range s.NICs {
		if i != index && other.Gateway != "" || i < index && other.Address == "dhcp" && !other.NoDefaultRoute {
			overrides.RouteMetric = secondaryMetric + index
		}
	}
	return overrides
}

// overrideDHCP gives both families the same overrides, as netplan demands.
func (e *ethernet) overrideDHCP(overrides dhcpOverrides) {
	if e.DHCP4 {
		e.DHCP4Overrides = overrides
	}
	if e.DHCP6 {
		e.DHCP6Overrides = overrides
	}
}

// addStatic adds one family's address and routes. It returns the gateway unless an earlier NIC
// is already routed. family is the prefix of the attributes' names.
func (e *ethernet) addStatic(index int, family, address, gateway string, routed bool) (quoted, error) {
	if address == "" || address == "dhcp" || address == "auto" && family != "" {
		return "", nil
	}
	attribute := fmt.Sprintf("networks[%d].%s", index, family)
	prefix, err := netip.ParsePrefix(address)
	if err != nil {
		return "", problem.At(attribute+"address", "The address is not valid",
			"%q is not an address with a prefix length, such as 192.0.2.21/24 or 2001:db8::21/64.", address)
	}
	e.Addresses = append(e.Addresses, quoted(prefix.String()))
	if gateway == "" {
		return "", nil
	}
	via, err := netip.ParseAddr(gateway)
	if err != nil || via.Is4() != prefix.Addr().Is4() {
		return "", problem.At(attribute+"gateway", "The gateway is not valid",
			"%q is not a bare address of the same family as %s.", gateway, address)
	}
	anywhere := netip.PrefixFrom(via, 0).Masked()
	if !prefix.Contains(via) && (via.Is4() || !via.IsLinkLocalUnicast()) {
		// A route to the gateway itself puts it on the link. cloud-init drops `on-link` for ifupdown.
		to := netip.PrefixFrom(via, via.BitLen())
		e.Routes = append(e.Routes, route{To: quoted(to.String()), Via: quoted(anywhere.Addr().String()), Scope: "link"})
	}
	if routed {
		e.Routes = append(e.Routes, route{To: quoted(anywhere.String()), Via: quoted(via.String()), Metric: secondaryMetric + index})
		return "", nil
	}
	return quoted(via.String()), nil
}
