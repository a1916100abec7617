package layout

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/metallb"
	"terraform-provider-pve/internal/distro/routing"
)

// Ingress is the pool of load-balancer addresses, on whichever network has it, as pve_metallb_config takes it.
type Ingress struct {
	Addresses  []Text `hcl:"addresses"`
	Interfaces Texts  `hcl:"interfaces"`
	Gateway    Text   `hcl:"gateway"`
	// path is the pool's input, and cidr its network.
	path string
	cidr Text
}

func (b *builder) ingress() Ingress {
	if external := b.Network.External.V; len(b.Network.IngressPool.V) == 0 {
		return Ingress{external.IngressPool.V, input.Of([]string{routing.Interface}), external.Gateway, "network.external.ingress_pool", external.CIDR}
	}
	cidr, _ := b.cidr()
	return Ingress{b.Network.IngressPool.V, Texts{}, b.Gateway, "network.ingress_pool", cidr}
}

func (b *builder) checkIngress() {
	pool, path := b.Ingress.Addresses, b.Ingress.path
	before := len(b.faults)
	var texts []string
	for i, text := range pool {
		if !text.Unknown {
			texts = append(texts, text.V)
			b.checkIngressRange(fmt.Sprintf("%s[%d]", path, i), text.V, networkOf(b.Ingress.cidr))
		}
	}
	if len(pool) == 0 || len(texts) < len(pool) || len(b.faults) > before {
		return
	}
	taken := metallb.Taken{NodeAddresses: slices.Clone(b.in.Join.V.Addresses.V), DHCPRange: b.Network.DHCPRange.V}
	if addressOf(b.Ingress.Gateway).IsValid() {
		taken.Gateway = b.Ingress.Gateway.V
	}
	for _, name := range b.names {
		if addressOf(b.Addresses[name]).IsValid() {
			taken.NodeAddresses = append(taken.NodeAddresses, b.Addresses[name].V)
		}
	}
	_, err := metallb.Pool{Name: "ingress", Namespace: "default", Addresses: texts, Taken: taken}.Render()
	for _, part := range problem.Parts(err) {
		if p, ok := errors.AsType[*problem.Problem](part); ok {
			b.faults.Add(strings.NewReplacer("addresses", path, "dhcp_range", "network.dhcp_range").Replace(p.Attribute), "%s", p.Detail)
		}
	}
}

func (b *builder) checkIngressRange(path, text string, network netip.Prefix) {
	span, err := addressing.ParseRange(text)
	switch {
	case err != nil:
		b.faults.Add(path, "%s.", err)
	case !span.From.Is4():
		b.faults.Add(path, `Write an IPv4 address, CIDR or range, as in "192.0.2.240-192.0.2.250".`)
	case span.Contains(addressOf(b.APIVIP)):
		b.faults.Add(path, "The API's virtual address lies inside it, so MetalLB could give it to a Service. Narrow the pool to leave api_vip out.")
	case network.IsValid() && (!network.Contains(span.From) || !network.Contains(span.To)):
		b.faults.Add(path, "It reaches outside its network. The nodes announce these addresses on their own link, so take them from %s.", network)
	default:
		for _, block := range b.blocksOverlapping(span) {
			b.faults.Add(path, "It overlaps %s. Take it from a block that no pool has: in a /24, block 4 is .211 to .254.", block)
		}
	}
}
