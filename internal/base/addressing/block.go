package addressing

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
)

const (
	// BlockSize is how many nodes one address block holds.
	BlockSize = 50
	// firstNode leaves a network's first ten addresses to its gateway and virtual addresses.
	firstNode = 11
)

// smallBlocks has, by prefix length, where the blocks start in a network that has no room for a second block of 50.
var smallBlocks = map[int][]int64{26: {11, 21, 31, 41, 51}, 27: {11, 16, 21, 26}, 28: {11, 3}}

// NodeAddress is the address at index, from 0, in one of the network's blocks. In a small network a block may run
// on into the next, so the caller has to look for an address that is given twice.
func NodeAddress(network netip.Prefix, block, index int64) (netip.Addr, error) {
	if block < 0 {
		return netip.Addr{}, fmt.Errorf("blocks count from 0, so there is no block %d", block)
	}
	if index < 0 || index >= BlockSize {
		return netip.Addr{}, fmt.Errorf("a block holds the indexes 0 to %d, not %d: put further nodes in another block", BlockSize-1, index)
	}
	last := lastHost(network) - firstNode
	if last < 0 {
		return netip.Addr{}, fmt.Errorf("%s is too small for blocks, which start at its 11th address: use a /28 or larger", network)
	}
	if block <= last/BlockSize && block*BlockSize+index <= last {
		return Host(network, firstNode+block*BlockSize+index)
	}
	switch starts := smallBlocks[network.Bits()]; {
	case starts == nil:
		return netip.Addr{}, fmt.Errorf("%s has no room for index %d of block %d, as it ends at index %d of block %d: use a lower block or a larger network",
			network, index, block, last%BlockSize, last/BlockSize)
	case block >= int64(len(starts)):
		return netip.Addr{}, fmt.Errorf("%s has only the blocks 0 to %d: use one of those, or a larger network", network, len(starts)-1)
	default:
		return Host(network, starts[block]+index)
	}
}

// BlockRange is the addresses that are kept for a block's pool to grow into. A small network can spare none.
func BlockRange(network netip.Prefix, block int64) (span Range, ok bool) {
	if !network.IsValid() || smallBlocks[network.Bits()] != nil {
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

// lastHost is the number of the address before an IPv4 network's broadcast.
func lastHost(network netip.Prefix) int64 { return int64(1)<<(32-network.Bits()) - 2 }

// Host is the address with a number, from 1, in an IPv4 network.
func Host(network netip.Prefix, number int64) (netip.Addr, error) {
	if number < 1 || number > lastHost(network) {
		return netip.Addr{}, fmt.Errorf("%s has no room for a host number %d, as it ends at %d: start lower, or use a larger network", network, number, lastHost(network))
	}
	bytes := network.Addr().As4()
	binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])+uint32(number))
	return netip.AddrFrom4(bytes), nil
}

// HostNumber is the reverse of Host.
func HostNumber(network netip.Prefix, address netip.Addr) int64 {
	return int64(binary.BigEndian.Uint32(address.AsSlice())) - int64(binary.BigEndian.Uint32(network.Addr().AsSlice()))
}

// MaxIPv6Bits is the longest prefix of a network in which NumberedIPv6 and NamedIPv6 find room.
const MaxIPv6Bits = 80

// NumberedIPv6 spells a host number's decimal digits at the end of an IPv6 network, so that ::61 goes with .61.
func NumberedIPv6(network netip.Prefix, number int64) netip.Addr {
	digits, _ := strconv.ParseUint(strconv.FormatInt(number, 10), 16, 64)
	return withHostPart(network, binary.BigEndian.AppendUint64(nil, digits))
}

// NamedIPv6 hashes a node's name into an IPv6 network. With 48 bits, no two names of a site meet.
func NamedIPv6(network netip.Prefix, name string) netip.Addr {
	sum := sha256.Sum256([]byte(name))
	return withHostPart(network, sum[:])
}

// withHostPart takes the last 48 bits of an address from the end of some bytes.
func withHostPart(network netip.Prefix, bytes []byte) netip.Addr {
	const prefixBytes = MaxIPv6Bits / 8
	address := network.Addr().As16()
	copy(address[prefixBytes:], bytes[len(bytes)-(len(address)-prefixBytes):])
	return netip.AddrFrom16(address)
}
