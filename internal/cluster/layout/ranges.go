package layout

import (
	"net/netip"
	"slices"

	"terraform-provider-pve/internal/base/addressing"
)

// networkOf is invalid for an input that is unset, unknown or no IPv4 network.
func networkOf(text Text) netip.Prefix {
	if network, err := netip.ParsePrefix(text.V); err == nil && network.Addr().Is4() {
		return network.Masked()
	}
	return netip.Prefix{}
}

// addressOf is invalid for an input that is unset, unknown or no IPv4 address.
func addressOf(text Text) netip.Addr {
	if address, err := netip.ParseAddr(text.V); err == nil && address.Is4() {
		return address
	}
	return netip.Addr{}
}

// liesOutside tells that an address is no host address of the network. It is false while either is unknown.
func liesOutside(address, cidr Text) bool {
	host, network := addressOf(address), networkOf(cidr)
	if !host.IsValid() || !network.IsValid() {
		return false
	}
	ends := addressing.RangeOf(network)
	return !network.Contains(host) || host == ends.From || host == ends.To
}

type ranges []addressing.Range

// rangesOf leaves out what is no address, CIDR or range.
func rangesOf(texts []string) (all ranges) {
	for _, text := range texts {
		if network, err := netip.ParsePrefix(text); err == nil {
			all = append(all, addressing.RangeOf(network))
		} else if span, err := addressing.ParseRange(text); err == nil {
			all = append(all, span)
		}
	}
	return all
}

func (all ranges) contain(text string) bool {
	address, _ := netip.ParseAddr(text)
	return slices.ContainsFunc(all, func(span addressing.Range) bool { return span.Contains(address) })
}
