package layout

import (
	"fmt"
	"net/netip"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/input"
)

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
