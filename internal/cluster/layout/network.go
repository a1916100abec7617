package layout

import (
	"maps"
	"net/netip"
	"slices"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/distro/firstboot"
)

// NIC is an element of the attribute networks of pve_k8s_node_vm.
type NIC struct {
	Bridge     Text   `hcl:"bridge"`
	VLAN       Number `hcl:"vlan"`
	MTU        Number `hcl:"mtu"`
	MACAddress Text   `hcl:"mac_address"`
	Address    Text   `hcl:"address"`
	Gateway    Text   `hcl:"gateway"`

	IPv6Address  Text `hcl:"ipv6_address"`
	IPv6Gateway  Text `hcl:"ipv6_gateway"`
	DefaultRoute Flag `hcl:"default_route"`
}

// DNS is the attribute dns of pve_k8s_node_vm and pve_talos_config.
type DNS struct {
	Servers Texts `hcl:"servers"`
	Search  Texts `hcl:"search"`
}

// ExternalRouting is the part of network.external that a guest is told.
type ExternalRouting struct {
	CIDR        Text                `hcl:"cidr"`
	Gateway     Text                `hcl:"gateway"`
	APIVIP      Text                `hcl:"api_vip"`
	IngressPool input.Value[[]Text] `hcl:"ingress_pool"`
}

func (b *builder) fillNetwork() {
	network, join := b.in.Network.V, b.in.Join.V
	network.PodCIDR = join.PodCIDR.Or(network.PodCIDR).Or(input.Of(firstboot.DefaultPodCIDR))
	network.ServiceCIDR = join.ServiceCIDR.Or(network.ServiceCIDR).Or(input.Of(firstboot.DefaultServiceCIDR))
	network.IPv6 = b.ipv6()
	b.Network, b.Bridge, b.Gateway = network, network.Bridge, network.Gateway
	if b.Has.SDN {
		cidr := networkOf(network.SDN.V.CIDR)
		b.Bridge, b.Gateway = network.SDN.V.Name, unknownIf(!cidr.IsValid(), cidr.Addr().Next().String())
	}
	b.DNS = onlyIf(or(isSet(network.DNS), isSet(network.DNSSearch)), input.Of(DNS{network.DNS, network.DNSSearch}))
	b.APIVIP = network.APIVIP.Or(network.External.V.APIVIP)
	b.Ingress, b.NodeCIDRs, b.NoProxy = b.ingress(), b.nodeCIDRs(), b.noProxy()
}

// cidr returns the nodes' network, and the input that gives it.
func (b *builder) cidr() (Text, string) {
	if b.Has.SDN {
		return b.Network.SDN.V.CIDR, "network.sdn.cidr"
	}
	return b.Network.CIDR, "network.cidr"
}

func (b *builder) externalRouting() input.Value[ExternalRouting] {
	external := b.Network.External.V
	return onlyIf(isSet(b.Network.External), input.Of(ExternalRouting{external.CIDR, external.Gateway, external.APIVIP, external.IngressPool.Or(input.Of([]Text{}))}))
}

func (b *builder) attachNICs() {
	network, external := b.Network, b.Network.External.V
	for name, node := range b.Nodes {
		node.Networks = []NIC{{
			Bridge: b.Bridge, VLAN: network.VLAN, MTU: network.MTU, MACAddress: b.in.NodeOverrides.V[name].MACAddress, Address: node.Address, Gateway: b.Gateway,
			IPv6Address: b.ipv6Address(name), IPv6Gateway: network.IPv6.V.Gateway,
		}}
		if b.Has.External {
			node.Networks = append(node.Networks, NIC{Bridge: external.Bridge, VLAN: external.VLAN, Address: node.Anchor})
		}
		b.Nodes[name] = node
	}
	b.attachExtraNICs()
	if b.Has.Talos {
		b.moveAddressesToTalos()
	}
}

func (b *builder) chooseEndpoint() {
	b.APIEndpoint = b.in.APIEndpoint.Or(b.APIVIP)
	if controlPlanes := b.controlPlanes().nodes; len(controlPlanes) == 1 {
		b.APIEndpoint = b.APIEndpoint.Or(b.Addresses[controlPlanes[0]])
	}
	if b.Has.Join {
		b.APIEndpoint = b.in.Join.V.APIEndpoint
	}
	if b.Has.Talos {
		b.TalosEndpoint = talosEndpoint(b.APIEndpoint)
	}
}

func (b *builder) checkNetwork() {
	network := b.Network
	if !b.in.Network.Known() {
		return
	}
	if network.Bridge.Set == network.SDN.Set && !network.Bridge.Unknown && !network.SDN.Unknown {
		b.faults.Add("network", `Set either network.bridge, as in "vmbr0", or network.sdn, from which the module makes a private network.`)
	}
	b.checkAddressFormats()
	if network.SDN.Known() {
		b.checkSDN()
	} else if !b.Has.SDN {
		b.checkBridge()
	}
	if network.External.Known() {
		b.checkExternal()
	}
	b.checkRangesDoNotOverlap()
	b.checkIPv6()
}

func (b *builder) checkAddressFormats() {
	network, external := b.in.Network.V, b.Network.External.V
	noNetwork := func(text Text) bool { return text.Known() && !networkOf(text).IsValid() }
	b.refuseEach("network.", map[string]bool{
		"cidr": noNetwork(network.CIDR), "pod_cidr": noNetwork(network.PodCIDR), "service_cidr": noNetwork(network.ServiceCIDR),
		"sdn.cidr": noNetwork(network.SDN.V.CIDR), "external.cidr": noNetwork(external.CIDR),
	}, `Write it as an IPv4 network, as in "192.0.2.0/24".`)
	noAddress := func(text Text) bool { return text.Known() && !addressOf(text).IsValid() }
	b.refuseEach("network.", map[string]bool{
		"gateway": noAddress(network.Gateway), "api_vip": noAddress(network.APIVIP),
		"external.gateway": noAddress(external.Gateway), "external.api_vip": noAddress(external.APIVIP),
	}, `Write it as an IPv4 address with no prefix length, as in "192.0.2.10".`)
	if network.Addressing.Known() && network.Addressing.V != "dhcp" && network.Addressing.V != "static" {
		b.faults.Add("network.addressing", "Set network.addressing to dhcp or static.")
	}
}

func (b *builder) checkBridge() {
	network := b.Network
	switch {
	case b.Has.Static && (!network.CIDR.Set || !network.Gateway.Set):
		b.faults.Add("network.addressing", "Static addresses need network.cidr and network.gateway.")
	case network.Addressing.Or(input.Of("dhcp")).V == "dhcp" && network.Gateway.Known():
		b.faults.Add("network.gateway", `network.gateway has no effect with DHCP. Set network.addressing = "static", or remove it.`)
	case liesOutside(network.Gateway, network.CIDR):
		b.faults.Add("network.gateway", "It must be a host address within network.cidr.")
	}
	switch {
	case liesOutside(network.APIVIP, network.CIDR):
		b.faults.Add("network.api_vip", "It must be a host address within network.cidr. The control planes announce the virtual address on their own link.")
	case network.APIVIP.Known() && network.APIVIP == network.Gateway:
		b.faults.Add("network.api_vip", "It is the gateway's address. Choose one that nothing uses.")
	}
}

func (b *builder) checkSDN() {
	network := b.Network
	given := map[string]bool{
		"cidr": network.CIDR.Known(), "gateway": network.Gateway.Known(), "vlan": network.VLAN.Known(), "mtu": network.MTU.Known(), "dhcp_range": network.DHCPRange.Known(),
	}
	b.refuseEach("network.", given, "With network.sdn, remove it. It has its own cidr and mtu, its gateway is the first address, and it has no VLANs or DHCP.")
	if network.Addressing.V == "dhcp" {
		b.faults.Add("network.addressing", "network.sdn has no DHCP server, so its addresses are static. Remove network.addressing.")
	}
	if !network.DNS.Unknown && len(network.DNS.V) == 0 {
		b.faults.Add("network.dns", "Nothing on network.sdn tells the nodes of a name server. Set network.dns to one that its exit hosts can reach.")
	}
	if liesOutside(network.APIVIP, network.SDN.V.CIDR) || network.APIVIP.Known() && network.APIVIP == b.Gateway {
		b.faults.Add("network.api_vip", "It must be a host address within network.sdn.cidr, and not the first, which is the gateway's. For one on the second NIC, set network.external.api_vip.")
	}
}

func (b *builder) checkExternal() {
	network, external := b.Network, b.Network.External.V
	vipIsGateway := external.APIVIP.Known() && external.APIVIP == external.Gateway
	if vipIsGateway || liesOutside(external.Gateway, external.CIDR) || liesOutside(external.APIVIP, external.CIDR) {
		b.faults.Add("network.external", "Its gateway and api_vip must be two different host addresses within network.external.cidr.")
	}
	if network.APIVIP.Known() && external.APIVIP.Known() {
		b.faults.Add("network.external.api_vip", "The API has one virtual address. Set network.api_vip or network.external.api_vip, not both.")
	}
	if len(network.IngressPool.V) > 0 && len(external.IngressPool.V) > 0 {
		b.faults.Add("network.external.ingress_pool", "The ingress pool is on one network. Set network.ingress_pool or network.external.ingress_pool, not both.")
	}
	if !external.APIVIP.Set && !external.IngressPool.Unknown && len(external.IngressPool.V) == 0 {
		b.faults.Add("network.external", "It would carry nothing. Give it api_vip or ingress_pool, or remove it.")
	}
}

func (b *builder) checkRangesDoNotOverlap() {
	network := b.Network
	pods, services := networkOf(network.PodCIDR), networkOf(network.ServiceCIDR)
	cidr, path := b.cidr()
	others := map[string]netip.Prefix{path: networkOf(cidr), "network.external.cidr": networkOf(network.External.V.CIDR)}
	if vip := addressOf(network.APIVIP); vip.IsValid() && !networkOf(cidr).Contains(vip) {
		others["network.api_vip"] = netip.PrefixFrom(vip, vip.BitLen())
	}
	if pods.Overlaps(services) {
		b.faults.Add("network.pod_cidr", "The pods' range (%s) overlaps the Services' range (%s). Set network.pod_cidr or service_cidr to a free range.", pods, services)
	}
	for _, path := range slices.Sorted(maps.Keys(others)) {
		switch {
		case !others[path].Overlaps(pods) && !others[path].Overlaps(services):
		case b.Has.Join:
			b.faults.Add(path, "It overlaps the pods' range (%s) or the Services' range (%s) of the cluster that this call joins, and those cannot change. Choose a free range.", pods, services)
		default:
			b.faults.Add(path, "It overlaps the pods' range (%s) or the Services' range (%s). Set network.pod_cidr or service_cidr to a free range.", pods, services)
		}
	}
}
