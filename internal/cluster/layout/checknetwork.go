package layout

import (
	"maps"
	"net/netip"
	"slices"

	"terraform-provider-pve/internal/base/input"
)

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
}

func (b *builder) checkAddressFormats() {
	network, external := b.in.Network.V, b.Network.External.V
	networks := map[string]Text{
		"cidr": network.CIDR, "pod_cidr": network.PodCIDR, "service_cidr": network.ServiceCIDR, "sdn.cidr": network.SDN.V.CIDR, "external.cidr": external.CIDR,
	}
	for _, key := range slices.Sorted(maps.Keys(networks)) {
		if networks[key].Known() && !networkOf(networks[key]).IsValid() {
			b.faults.Add("network."+key, `Write it as an IPv4 network, as in "192.0.2.0/24".`)
		}
	}
	addresses := map[string]Text{"gateway": network.Gateway, "api_vip": network.APIVIP, "external.gateway": external.Gateway, "external.api_vip": external.APIVIP}
	for _, key := range slices.Sorted(maps.Keys(addresses)) {
		if addresses[key].Known() && !addressOf(addresses[key]).IsValid() {
			b.faults.Add("network."+key, `Write it as an IPv4 address with no prefix length, as in "192.0.2.10".`)
		}
	}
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
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if given[key] {
			b.faults.Add("network."+key, "With network.sdn, remove it. It has its own cidr and mtu, its gateway is the first address, and it has no VLANs or DHCP.")
		}
	}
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
