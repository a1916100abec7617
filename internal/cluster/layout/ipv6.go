package layout

import (
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/distro/firstboot"
)

// IPv6 is the input network.ipv6, which makes the cluster dual stack.
type IPv6 struct {
	CIDR    Text `hcl:"cidr" aka:"subnet prefix"`
	Gateway Text `hcl:"gateway" aka:"gw gw6"`
	IPv6Ranges
}

// IPv6Ranges is the attribute ipv6 of pve_k8s_bootstrap.
type IPv6Ranges struct {
	PodCIDR     Text `hcl:"pod_cidr" aka:"cluster_cidr"`
	ServiceCIDR Text `hcl:"service_cidr"`
}

// ipv6 is the input with its defaults, its ranges in one spelling. Those of a custom cluster are not known here.
func (b *builder) ipv6() input.Value[IPv6] {
	ipv6, joined := b.in.Network.V.IPv6, b.in.Join.V.IPv6.V
	if ipv6.Set && b.Has.Bootstrap {
		ipv6.V.PodCIDR = respelled(joined.PodCIDR.Or(ipv6.V.PodCIDR).Or(input.Of(firstboot.DefaultIPv6PodCIDR)))
		ipv6.V.ServiceCIDR = respelled(joined.ServiceCIDR.Or(ipv6.V.ServiceCIDR).Or(input.Of(firstboot.DefaultIPv6ServiceCIDR)))
	}
	return ipv6
}

// respelled keeps fd00:0::/56 and FD00::/56 from counting as a change.
func respelled(cidr Text) Text {
	if network, err := netip.ParsePrefix(cidr.V); err == nil {
		return input.Of(network.String())
	}
	return cidr
}

// ipv6NetworkOf is invalid for an input that is unset, unknown or no IPv6 network.
func ipv6NetworkOf(text Text) netip.Prefix {
	if network, err := netip.ParsePrefix(text.V); err == nil && network.Addr().Is6() && !network.Addr().Is4In6() {
		return network.Masked()
	}
	return netip.Prefix{}
}

// ipv6Address is a node's, with its prefix length. Like its IPv4 address, it depends on no other node.
func (b *builder) ipv6Address(name string) Text {
	ipv6 := b.Network.IPv6
	if !ipv6.V.CIDR.Set {
		return onlyIf(isSet(ipv6), input.Of(addressing.Auto))
	}
	cidr, _ := b.cidr()
	var address netip.Addr
	switch network, ipv4 := ipv6NetworkOf(ipv6.V.CIDR), addressOf(b.Addresses[name]); {
	case !network.IsValid() || network.Bits() > addressing.MaxIPv6Bits:
	case !b.Has.Static:
		address = addressing.NamedIPv6(network, name)
	case networkOf(cidr).Contains(ipv4):
		address = addressing.NumberedIPv6(network, addressing.HostNumber(networkOf(cidr), ipv4))
	}
	return withPrefixLength(unknownIf(!address.IsValid(), address.String()), ipv6NetworkOf(ipv6.V.CIDR))
}

func (b *builder) checkIPv6() {
	given, joined := b.in.Network.V.IPv6, b.in.Join.V.IPv6
	switch {
	case !given.Set && joined.Known():
		b.faults.Add("network.ipv6", "The cluster that this call joins is dual stack, so every node needs an IPv6 address. Set network.ipv6, with this network's cidr and gateway.")
	case !given.Known() || b.Has.Talos:
	case b.in.Join.Known() && !joined.Set:
		b.faults.Add("network.ipv6", "The cluster that this call joins has IPv4 alone, and that cannot change. Remove network.ipv6.")
	case b.Has.SDN:
		b.faults.Add("network.ipv6", "network.sdn routes IPv4 alone. Remove network.ipv6, or set network.bridge to a bridge or VNet that routes IPv6.")
	default:
		b.checkIPv6Network(b.Network.IPv6.V)
		b.checkIPv6PodRange()
		if b.in.Distribution.Known() && !b.Has.Bootstrap {
			b.refuseEach("network.ipv6.", map[string]bool{"pod_cidr": given.V.PodCIDR.Known(), "service_cidr": given.V.ServiceCIDR.Known()},
				"The module does not install this cluster, so it would have no effect. Remove it.")
		}
	}
}

// checkIPv6PodRange refuses nodes for which no range is left, unless the control planes' configuration gives each a smaller one.
func (b *builder) checkIPv6PodRange() {
	const nodeBits = 64
	pods, config := ipv6NetworkOf(b.Network.IPv6.V.PodCIDR), b.configOf(b.controlPlanes())
	if spare := nodeBits - pods.Bits(); b.Has.CreatesCluster && pods.IsValid() && spare >= 0 && spare < 32 && len(b.Nodes) > 1<<spare &&
		!config.Unknown && !strings.Contains(config.V, "node-cidr-mask-size") {
		b.faults.Add("network.ipv6.pod_cidr", "Each node takes a /64 of it, so it has room for %d of the %d nodes. Use a /56 or a /48, since it cannot change later.", 1<<spare, len(b.Nodes))
	}
}

func (b *builder) checkIPv6Network(ipv6 IPv6) {
	const cidrPath, gatewayPath = "network.ipv6.cidr", "network.ipv6.gateway"
	network := ipv6NetworkOf(ipv6.CIDR)
	switch {
	case !ipv6.CIDR.Known():
	case !network.Addr().IsGlobalUnicast() || network.Bits() > addressing.MaxIPv6Bits:
		b.faults.Add(cidrPath, `Write it as a global or unique local IPv6 network of /%d or larger, as in "2001:db8:0:7::/64".`, addressing.MaxIPv6Bits)
	case respelled(ipv6.CIDR).V != network.String():
		b.faults.Add(cidrPath, "%s is an address within a network: write %s.", ipv6.CIDR.V, network)
	case network.Overlaps(ipv6NetworkOf(ipv6.PodCIDR)) || network.Overlaps(ipv6NetworkOf(ipv6.ServiceCIDR)):
		b.faults.Add(cidrPath, "It overlaps the pods' range (%s) or the Services' range (%s). Set network.ipv6.pod_cidr and service_cidr to free ranges.", ipv6.PodCIDR.V, ipv6.ServiceCIDR.V)
	}
	gateway, err := addressing.NormalizeGateway(addressing.IPv6, ipv6.Gateway.V)
	holder := slices.IndexFunc(b.names, func(name string) bool { return addressing.Static(b.ipv6Address(name).V) == gateway })
	switch {
	case !ipv6.Gateway.Known():
	case err != nil:
		b.faults.Add(gatewayPath, "%s.", err)
	case !ipv6.CIDR.Set:
		b.faults.Add(gatewayPath, "Without network.ipv6.cidr the nodes take their addresses and their gateway from router advertisements. Set cidr too, or remove gateway.")
	case network.IsValid() && !addressing.OnLink(network.String(), gateway):
		b.faults.Add(gatewayPath, "It must be a link-local address, or one within network.ipv6.cidr.")
	case holder >= 0:
		b.faults.Add(gatewayPath, "%s would get the same address, since its IPv6 address ends in the number of its IPv4 address. Give that node another address in node_overrides.", b.names[holder])
	}
}
