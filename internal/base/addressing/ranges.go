package addressing

import (
	"encoding/binary"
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

const (
	// BlockSize is how many nodes one address block holds.
	BlockSize = 50
	// firstNode leaves a network's first ten addresses to its gateway and virtual addresses.
	firstNode = 11
)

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

// NodeAddress is the address at index, from 0, in one of the network's blocks.
func NodeAddress(network netip.Prefix, block, index int64) (netip.Addr, error) {
	if block < 0 {
		return netip.Addr{}, fmt.Errorf("blocks count from 0, so there is no block %d", block)
	}
	if index < 0 || index >= BlockSize {
		return netip.Addr{}, fmt.Errorf("a block holds the indexes 0 to %d, not %d: put further nodes in another block", BlockSize-1, index)
	}
	room := int64(1)<<(32-network.Bits()) - 1 - firstNode // The last address is the broadcast.
	if room <= 0 {
		return netip.Addr{}, fmt.Errorf("%s is too small, since nodes start at its 11th address: use a /28 or larger", network)
	}
	if last := room - 1; block > last/BlockSize || block*BlockSize+index > last {
		return netip.Addr{}, fmt.Errorf("%s has no room for index %d of block %d, as it ends at index %d of block %d: use a lower block or a larger network",
			network, index, block, last%BlockSize, last/BlockSize)
	}
	bytes := network.Addr().As4()
	binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])+uint32(firstNode+block*BlockSize+index))
	return netip.AddrFrom4(bytes), nil
}

// BlockRange is a block's addresses, as far as the network holds them.
func BlockRange(network netip.Prefix, block int64) (span Range, ok bool) {
	if !network.IsValid() {
		return span, false
	}
	from, err := NodeAddress(network, block, 0)
	if err != nil {
		return span, false
	}
	to, err := NodeAddress(network, block, BlockSize-1)
	if err != nil {
		to = RangeOf(network).To
	}
	return Range{from, to}, true
}
