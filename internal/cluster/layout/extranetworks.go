package layout

import (
	"fmt"
	"net/netip"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/input"
)

// ExtraNetwork is a further NIC of a pool's nodes, such as one for Ceph. It never has a default route.
type ExtraNetwork struct {
	Bridge       Text   `hcl:"bridge,required"`
	VLAN         Number `hcl:"vlan" aka:"tag"`
	MTU          Number `hcl:"mtu"`
	CIDR         Text   `hcl:"cidr" aka:"subnet"`
	FirstAddress Text   `hcl:"first_address" aka:"address ip"`
}

// maxExtraNetworks leaves two of Proxmox's 32 NICs to network and network.external.
const maxExtraNetworks = 30

// extraNetworks returns the pool's, and the input that gives them.
func (b *builder) extraNetworks(p inputPool) ([]ExtraNetwork, string) {
	if p.ExtraNetworks.Set {
		return p.ExtraNetworks.V, p.path + ".extra_networks"
	}
	return b.in.ExtraNetworks.V, "extra_networks"
}

// attachExtraNICs follows attachNICs, since the guest knows the external NIC as its second.
func (b *builder) attachExtraNICs() {
	holders := map[NIC]string{}
	for _, p := range b.inputPools {
		networks, path := b.extraNetworks(p)
		if len(networks) > maxExtraNetworks {
			b.faults = b.faults.With(input.Faults{{Path: path, Text: fmt.Sprintf("A node can have %d extra networks. Shorten the list.", maxExtraNetworks)}})
			continue
		}
		for i, extra := range networks {
			at := fmt.Sprintf("%s[%d]", path, i)
			faults := b.checkExtraNetwork(p, at, extra, networks[:i])
			for _, name := range p.nodes {
				node := b.Nodes[name]
				address, err := b.extraAddress(p, extra, node.Index)
				onLink := NIC{Bridge: extra.Bridge, VLAN: extra.VLAN, Address: address}
				switch holder, taken := holders[onLink]; {
				case len(faults) > 0:
				case err != nil:
					faults.Add(at+".cidr", "%s. Or give this network a first_address.", err)
				case taken && extra.CIDR.Set && address.Known() && extra.Bridge.Known() && !extra.VLAN.Unknown:
					faults.Add(at, "An address is given twice: %s to %s and %s. Give each pool an address_block of its own, or list the network in each pool with another first_address.", address.V, holder, name)
				}
				holders[onLink] = name
				node.Networks = append(node.Networks, NIC{Bridge: extra.Bridge, VLAN: extra.VLAN, MTU: extra.MTU, Address: address, DefaultRoute: no})
				b.Nodes[name] = node
			}
			b.faults = b.faults.With(faults) // Pools that share the cluster's list share its faults.
		}
	}
}

func (b *builder) extraAddress(p inputPool, extra ExtraNetwork, index int) (Text, error) {
	if !extra.CIDR.Set {
		return input.Of(addressing.DHCP), nil
	}
	network := networkOf(extra.CIDR)
	cidr, _ := b.cidr()
	own := networkOf(cidr)
	if extra.FirstAddress.Set {
		p.FirstAddress, own = extra.FirstAddress, network
	}
	address, err := p.address(network, own, index)
	return withPrefixLength(address, network), err
}

func (b *builder) checkExtraNetwork(p inputPool, at string, extra ExtraNetwork, earlier []ExtraNetwork) (faults input.Faults) {
	network, err := addressing.ParseNetwork(extra.CIDR.V)
	switch {
	case b.Has.Talos && (!extra.CIDR.Set || !b.Has.Static):
		faults.Add(at, `With DHCP, Talos could take its default route or the node's address from this network. Give it a cidr, and set network.addressing = "static".`)
	case extra.FirstAddress.Known() && !extra.CIDR.Set:
		faults.Add(at+".first_address", "It needs the network's cidr. Set that, or remove first_address to use DHCP.")
	case !extra.CIDR.Known():
	case err != nil:
		faults.Add(at+".cidr", "%s.", err)
	case extra.FirstAddress.Known() && (!addressOf(extra.FirstAddress).IsValid() || liesOutside(extra.FirstAddress, extra.CIDR)):
		faults.Add(at+".first_address", "Write a host address within %s, with no prefix length.", network)
	case len(p.nodes) == 0:
	case !extra.FirstAddress.Set && !p.FirstAddress.Set && !p.AddressBlock.Set && !b.Has.Static:
		faults.Add(p.path+".address_block", "%s has a cidr, in which the pool's nodes need numbers. Set address_block: in a /24, 1 is .61 to .110. Or give that network a first_address.", at)
	case !extra.FirstAddress.Set && !p.FirstAddress.Set && p.Count.V > addressing.BlockSize:
		faults.Add(p.path+".count", "An address block holds %d nodes. Give %s a first_address.", addressing.BlockSize, at)
	default:
		if other := b.overlapping(network, earlier); other != "" {
			faults.Add(at+".cidr", "It overlaps %s, so the nodes would send that range's traffic out of the wrong NIC. Choose a free range.", other)
		}
	}
	return faults
}

// overlapping names a range of the nodes that overlaps a network, if there is one.
func (b *builder) overlapping(network netip.Prefix, earlier []ExtraNetwork) string {
	cidr, path := b.cidr()
	type namedRange struct {
		name string
		cidr Text
	}
	ranges := []namedRange{
		{path, cidr}, {"network.external.cidr", b.Network.External.V.CIDR}, {"network.pod_cidr", b.Network.PodCIDR}, {"network.service_cidr", b.Network.ServiceCIDR},
	}
	for _, extra := range earlier {
		ranges = append(ranges, namedRange{"an earlier entry", extra.CIDR})
	}
	for _, r := range ranges {
		if networkOf(r.cidr).Overlaps(network) {
			return fmt.Sprintf("%s (%s)", r.name, r.cidr.V)
		}
	}
	return ""
}
