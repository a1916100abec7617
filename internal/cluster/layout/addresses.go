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
				address, err := blockAddress(network, p.AddressBlock, node.Index)
				if own := b.in.NodeOverrides.V[name].Address; own.Set {
					address = own
				} else if full == nil {
					full = err
				}
				b.Addresses[name] = address
				node.Address = unknownIf(!address.Known() || !network.IsValid(), fmt.Sprintf("%s/%d", address.V, network.Bits()))
			}
			b.Nodes[name] = node
		}
		if full != nil {
			b.faults.Add(p.path+".address_block", "%s.", full)
		}
	}
}

// blockAddress leaves a pool that is too large for a block to checkPools.
func blockAddress(network netip.Prefix, block Number, index int) (Text, error) {
	if !network.IsValid() || !block.Known() || index >= addressing.BlockSize {
		return input.Later[string](), nil
	}
	address, err := addressing.NodeAddress(network, int64(block.V), int64(index))
	return unknownIf(err != nil, address.String()), err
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
				b.faults.Add(p.path+".address_block", "An address is given twice: %s to %s and %s. Change an address_block, or set the node's address in node_overrides.", address.V, holder, name)
			}
		}
	}
}

// assignAnchors gives each node its address on the second NIC, which is link-local and none of the external network's.
func (b *builder) assignAnchors() {
	if !b.Has.External {
		for _, name := range b.names {
			if b.in.NodeOverrides.V[name].AnchorAddress.Known() {
				b.faults.Add(overridePath(name, "anchor_address"), "A node's anchor_address needs network.external. Remove it.")
			}
		}
		return
	}
	cidr := b.Network.External.V.AnchorCIDR.Or(input.Of(addressing.DefaultAnchorNetwork))
	network, err := addressing.ParseAnchorNetwork(cidr.V)
	if err != nil {
		if network = (netip.Prefix{}); cidr.Known() {
			b.faults.Add("network.external.anchor_cidr", "%s.", err)
		}
	}
	holders := map[string]string{}
	for name, anchor := range b.in.Join.V.Anchors.V {
		holders[anchor] = name
	}
	var clashing []string
	for _, name := range b.names {
		node := b.Nodes[name]
		node.Anchor = b.anchor(network, name)
		b.Nodes[name] = node
		if _, taken := holders[node.Anchor.V]; taken {
			clashing = append(clashing, name)
		} else if node.Anchor.Known() {
			holders[node.Anchor.V] = name
		}
	}
	// A free address is only suggested. Assigning it would move a running node when another is added.
	for _, name := range clashing {
		anchor := b.Nodes[name].Anchor.V
		b.faults.Add("node_overrides", "An anchor address is given twice: %s to %s and %s. Give the newer node another, which moves no other node: node_overrides = { NODE = { anchor_address = %q } }.",
			strings.TrimSuffix(anchor, "/32"), holders[anchor], name, b.freeAnchor(network, holders))
	}
}

func (b *builder) anchor(network netip.Prefix, name string) Text {
	own := b.in.NodeOverrides.V[name].AnchorAddress
	address := addressOf(input.Of(strings.TrimSuffix(own.V, "/32")))
	switch {
	case own.Unknown:
	case own.Set && !address.IsValid():
		b.faults.Add(overridePath(name, "anchor_address"), "A node's anchor_address is one IPv4 address, with or without /32.")
	case own.Set && network.IsValid() && !network.Contains(address):
		b.faults.Add(overridePath(name, "anchor_address"), "It gives %s an anchor_address outside %s. Choose one within it.", name, network)
	case own.Set:
		return input.Of(address.String() + "/32")
	case network.IsValid():
		anchor, err := addressing.Anchor(network, b.in.Name.V, name)
		return unknownIf(err != nil, anchor.String())
	}
	return input.Later[string]()
}

func (b *builder) freeAnchor(network netip.Prefix, holders map[string]string) string {
	for n := 0; n < 100 && network.IsValid(); n++ {
		if anchor, err := addressing.Anchor(network, b.in.Name.V, fmt.Sprint("spare-", n)); err == nil && holders[anchor.String()] == "" {
			holders[anchor.String()] = "another node"
			return anchor.Addr().String()
		}
	}
	return "one of a wider network.external.anchor_cidr"
}
