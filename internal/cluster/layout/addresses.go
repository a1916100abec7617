package layout

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/input"
)

func (b *builder) assignAddresses() {
	b.Addresses = map[string]Text{}
	cidr, path := b.cidr()
	network, err := addressing.ParseNetwork(cidr.V)
	if err != nil && b.Has.Static && networkOf(cidr).IsValid() {
		b.faults.Add(path, "%s.", err)
	}
	for _, p := range b.inputPools {
		var full error
		for _, name := range p.nodes {
			node := b.Nodes[name]
			node.Address = input.Of(addressing.DHCP)
			if b.Has.Static {
				address, err := p.address(network, network, node.Index)
				if own := b.in.NodeOverrides.V[name].Address; own.Set {
					address = own
				} else if full == nil {
					full = err
				}
				b.Addresses[name] = address
				node.Address = withPrefixLength(address, network)
			}
			b.Nodes[name] = node
		}
		if full != nil {
			b.faults.Add(p.numberingPath(), "%s.%s", full, p.numberingAdvice())
		}
	}
}

// address is that of the pool's node at an index, on the nodes' own network or on another, where it has the same
// number. It leaves a pool that is too large for a block, and a first address that is wrong, to the checks.
func (p inputPool) address(network, own netip.Prefix, index int) (Text, error) {
	var address netip.Addr
	var err error
	switch first := addressOf(p.FirstAddress); {
	case !network.IsValid():
	case own.Contains(first):
		address, err = addressing.Host(network, addressing.HostNumber(own, first)+int64(index))
	case !p.FirstAddress.Set && p.AddressBlock.Known() && index < addressing.BlockSize:
		address, err = addressing.NodeAddress(network, int64(p.AddressBlock.V), int64(index))
	}
	return unknownIf(!address.IsValid(), address.String()), err
}

// numberingPath is the input from which the pool's addresses come.
func (p inputPool) numberingPath() string {
	if p.FirstAddress.Set {
		return p.path + ".first_address"
	}
	return p.path + ".address_block"
}

func (p inputPool) numberingAdvice() string {
	if p.FirstAddress.Set {
		return ""
	}
	return " Or give the pool a first_address in place of its block."
}

func withPrefixLength(address Text, network netip.Prefix) Text {
	return unknownIf(!address.Known() || !network.IsValid(), fmt.Sprintf("%s/%d", address.V, network.Bits()))
}

func (b *builder) checkNumbering(p inputPool) {
	cidr, cidrPath := b.cidr()
	switch path := p.numberingPath(); {
	case !p.FirstAddress.Set && b.Has.Static && !p.AddressBlock.Set:
		b.faults.Add(path, "With static addresses each pool names its address_block, so that no edit renumbers another pool: in a /24, 1 is .61 to .110 and 2 is .111 to .160. Or give it a first_address.")
	case !p.FirstAddress.Known():
	case p.AddressBlock.Known():
		b.faults.Add(path, "Give a pool either address_block or first_address, not both.")
	case !addressOf(p.FirstAddress).IsValid() || !b.Has.Static:
		b.faults.Add(path, `A pool's first_address is one IPv4 address with no prefix length, and needs network.addressing = "static".`)
	case liesOutside(p.FirstAddress, cidr):
		b.faults.Add(path, "It lies outside %s, or at either end of it. Choose a host address within %s.", cidrPath, cidr.V)
	}
}

// blocks returns the pools by their address block. One that is scaled to nothing keeps its block.
func (b *builder) blocks() map[int][]string {
	blocks := map[int][]string{}
	for _, p := range b.inputPools {
		if b.Has.Static && p.AddressBlock.Known() && (p.key != controlPlanePool || p.Count.V > 0) {
			blocks[p.AddressBlock.V] = append(blocks[p.AddressBlock.V], p.path)
		}
	}
	return blocks
}

// blocksOverlapping names the blocks in use that overlap a range.
func (b *builder) blocksOverlapping(span addressing.Range) (names []string) {
	cidr, _ := b.cidr()
	blocks := b.blocks()
	for _, block := range slices.Sorted(maps.Keys(blocks)) {
		if whole, ok := addressing.BlockRange(networkOf(cidr), int64(block)); ok && whole.Overlaps(span) {
			names = append(names, fmt.Sprintf("address block %d, where %s would grow into it", block, strings.Join(blocks[block], " and ")))
		}
	}
	return names
}

func (b *builder) checkAddresses() {
	for _, p := range b.inputPools {
		b.checkNumbering(p)
	}
	blocks := b.blocks()
	for _, block := range slices.Sorted(maps.Keys(blocks)) {
		if pools := blocks[block]; len(pools) > 1 {
			b.faults.Add(pools[len(pools)-1]+".address_block", "Each pool needs an address_block of its own: %s share block %d.", strings.Join(pools, " and "), block)
		}
	}
	if vip := addressOf(b.Network.APIVIP); vip.IsValid() {
		for _, block := range b.blocksOverlapping(addressing.Range{From: vip, To: vip}) {
			b.faults.Add("network.api_vip", "It lies in %s. Take one of the network's first ten addresses, or give the pool another address_block.", block)
		}
	}
	cidr, cidrPath := b.cidr()
	for _, name := range slices.Sorted(maps.Keys(b.in.NodeOverrides.V)) {
		switch own := b.in.NodeOverrides.V[name].Address; {
		case !own.Known():
		case !addressOf(own).IsValid() || !b.Has.Static && !b.Network.Addressing.Unknown:
			b.faults.Add(overridePath(name, "address"), `A node's address is one IPv4 address with no prefix length, and needs network.addressing = "static". For a DHCP reservation, set its mac_address.`)
		case liesOutside(own, cidr):
			b.faults.Add(overridePath(name, "address"), "It gives %s an address outside %s, or at either end of it. Choose a host address within %s.", name, cidrPath, cidr.V)
		}
	}
	b.checkAddressesDiffer()
}

func (b *builder) checkAddressesDiffer() {
	holders := map[string]string{}
	for _, address := range b.in.Join.V.Addresses.V {
		holders[address] = "the joined cluster"
	}
	holders[b.Gateway.V], holders[b.Network.APIVIP.V] = "network.gateway", "network.api_vip"
	for _, p := range b.inputPools {
		// Where a whole block is at fault, only its first node is reported.
		reported := false
		for _, name := range p.nodes {
			address, overridden := b.Addresses[name], b.in.NodeOverrides.V[name].Address.Set
			holder, taken := holders[address.V]
			switch {
			case !address.Known():
			case !taken:
				holders[address.V] = name
			case overridden:
				b.faults.Add(overridePath(name, "address"), "An address is given twice: %s to %s and %s. Choose a free one.", address.V, holder, name)
			case !reported:
				reported = true
				b.faults.Add(p.numberingPath(), "An address is given twice: %s to %s and %s. Give the newer pool another address_block or first_address, or set the node's address in node_overrides.", address.V, holder, name)
			}
		}
	}
}
