package addressing

import (
	"encoding/binary"
	"fmt"
	"net/netip"
)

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
