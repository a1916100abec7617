package addressing

import (
	"fmt"
	"net/netip"
	"strings"
)

// Range is the addresses from From to To, both included. They are of one family.
type Range struct {
	From, To netip.Addr
}

// ParseRange reads an address, a CIDR or two addresses joined by a hyphen.
func ParseRange(text string) (Range, error) {
	if strings.Contains(text, "/") {
		return parseCIDRRange(text)
	}
	first, last, two := strings.Cut(text, "-")
	if !two {
		last = first
	}
	from, fromOK := plainAddress(first)
	to, toOK := plainAddress(last)
	switch {
	case !fromOK || !toOK:
		return Range{}, notARange(text)
	case from.Is4() != to.Is4():
		return Range{}, fmt.Errorf("%q mixes IPv4 and IPv6: give each family a range of its own", text)
	case to.Less(from):
		return Range{}, fmt.Errorf("%q ends before it starts: write \"%s-%s\"", text, to, from)
	}
	return Range{from, to}, nil
}

func parseCIDRRange(text string) (Range, error) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
	if err != nil || prefix.Addr().Is4In6() {
		return Range{}, notARange(text)
	}
	if prefix != prefix.Masked() {
		return Range{}, fmt.Errorf("%q does not start at its network's first address: write %q for the network or %q for the one address",
			text, prefix.Masked(), prefix.Addr())
	}
	return RangeOf(prefix), nil
}

func plainAddress(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(strings.TrimSpace(text))
	return address, err == nil && address.Zone() == "" && !address.Is4In6()
}

func notARange(text string) error {
	return fmt.Errorf(`%.100q is not an address, a CIDR or a range: write it like "192.0.2.200", "192.0.2.192/28" or "192.0.2.200-192.0.2.220"`, text)
}

// RangeOf is every address of a network, its first and last too.
func RangeOf(prefix netip.Prefix) Range {
	from := prefix.Masked().Addr()
	bytes := from.AsSlice()
	for bit := prefix.Bits(); bit < from.BitLen(); bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	to, _ := netip.AddrFromSlice(bytes)
	return Range{from, to}
}

// Contains is false for an address of the other family.
func (r Range) Contains(address netip.Addr) bool {
	return address.IsValid() && r.Overlaps(Range{address, address})
}

// Overlaps reports whether an address is in both.
func (r Range) Overlaps(other Range) bool {
	return r.From.Compare(other.To) <= 0 && other.From.Compare(r.To) <= 0
}

// Prefixes are the fewest CIDRs that cover exactly the range, in order.
func (r Range) Prefixes() []netip.Prefix {
	var prefixes []netip.Prefix
	for from := r.From; r.Contains(from); {
		widest := netip.PrefixFrom(from, from.BitLen())
		for widest.Bits() > 0 {
			wider := netip.PrefixFrom(from, widest.Bits()-1)
			if span := RangeOf(wider); span.From != from || r.To.Less(span.To) {
				break
			}
			widest = wider
		}
		prefixes = append(prefixes, widest)
		from = RangeOf(widest).To.Next()
	}
	return prefixes
}

// String is a CIDR where one covers exactly the range (so one address ends in /32 or /128), and otherwise "from-to".
func (r Range) String() string {
	if prefixes := r.Prefixes(); len(prefixes) == 1 {
		return prefixes[0].String()
	}
	return r.From.String() + "-" + r.To.String()
}

// ParseNetwork reads an IPv4 network, such as 192.0.2.0/24.
func ParseNetwork(text string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !IPv4.holds(network.Addr()):
		return netip.Prefix{}, fmt.Errorf("%.60q is not an IPv4 network, such as 192.0.2.0/24", text)
	case network != network.Masked():
		return netip.Prefix{}, fmt.Errorf("%s is an address within a network: write %s", text, network.Masked())
	}
	return network, nil
}
