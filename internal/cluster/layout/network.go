package layout

import "terraform-provider-pve/internal/base/input"

// NIC is an element of the attribute networks of pve_k8s_node_vm.
type NIC struct {
	Bridge     Text   `hcl:"bridge"`
	VLAN       Number `hcl:"vlan"`
	MTU        Number `hcl:"mtu"`
	MACAddress Text   `hcl:"mac_address"`
	Address    Text   `hcl:"address"`
	Gateway    Text   `hcl:"gateway"`
}

// DNS is the attribute dns of pve_k8s_node_vm and pve_talos_config.
type DNS struct {
	Servers Texts `hcl:"servers"`
	Search  Texts `hcl:"search"`
}

// ExternalRouting is the part of network.external that a guest is told.
type ExternalRouting struct {
	CIDR        Text                `hcl:"cidr"`
	Gateway     Text                `hcl:"gateway"`
	APIVIP      Text                `hcl:"api_vip"`
	IngressPool input.Value[[]Text] `hcl:"ingress_pool"`
}

func (b *builder) fillNetwork() {
	network, join := b.in.Network.V, b.in.Join.V
	network.PodCIDR = join.PodCIDR.Or(network.PodCIDR).Or(input.Of("10.244.0.0/16"))
	network.ServiceCIDR = join.ServiceCIDR.Or(network.ServiceCIDR).Or(input.Of("10.96.0.0/12"))
	b.Network, b.Bridge, b.Gateway = network, network.Bridge, network.Gateway
	if b.Has.SDN {
		b.Bridge, b.Gateway = network.SDN.V.Name, input.Later[string]()
		if cidr := networkOf(network.SDN.V.CIDR); cidr.IsValid() {
			b.Gateway = input.Of(cidr.Addr().Next().String())
		}
	}
	b.DNS = onlyIf(or(isSet(network.DNS), isSet(network.DNSSearch)), input.Of(DNS{network.DNS, network.DNSSearch}))
	b.APIVIP = network.APIVIP.Or(network.External.V.APIVIP)
	b.Ingress, b.NodeCIDRs = b.ingress(), b.nodeCIDRs()
}

// cidr returns the nodes' network, and the input that gives it.
func (b *builder) cidr() (Text, string) {
	if b.Has.SDN {
		return b.Network.SDN.V.CIDR, "network.sdn.cidr"
	}
	return b.Network.CIDR, "network.cidr"
}

func (b *builder) externalRouting() input.Value[ExternalRouting] {
	external := b.Network.External.V
	return onlyIf(isSet(b.Network.External), input.Of(ExternalRouting{external.CIDR, external.Gateway, external.APIVIP, external.IngressPool.Or(input.Of([]Text{}))}))
}

func (b *builder) attachNICs() {
	network, external := b.Network, b.Network.External.V
	for name, node := range b.Nodes {
		node.Networks = []NIC{{b.Bridge, network.VLAN, network.MTU, b.in.NodeOverrides.V[name].MACAddress, node.Address, b.Gateway}}
		if b.Has.External {
			node.Networks = append(node.Networks, NIC{Bridge: external.Bridge, VLAN: external.VLAN, Address: node.Anchor})
		}
		if b.Has.Talos {
			b.moveAddressesToTalos(name, &node)
		}
		b.Nodes[name] = node
	}
}

func (b *builder) chooseEndpoint() {
	b.APIEndpoint = b.in.APIEndpoint.Or(b.APIVIP)
	if controlPlanes := b.controlPlanes().nodes; len(controlPlanes) == 1 {
		b.APIEndpoint = b.APIEndpoint.Or(b.Addresses[controlPlanes[0]])
	}
	if b.Has.Join {
		b.APIEndpoint = b.in.Join.V.APIEndpoint
	}
	if b.Has.Talos {
		b.TalosEndpoint = talosEndpoint(b.APIEndpoint)
	}
}
