package node

import (
	"context"
	"net/netip"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/client/proxmox"
)

// source is the NIC that has the node's address in one family, and how it gets it.
type source struct{ mac, address string }

func (s source) dynamic() bool { return s.address == addressing.DHCP || s.address == addressing.Auto }

// sources picks, for each family, the first NIC that is set up for it. Matching by MAC keeps the
// CNI's interfaces out. Where cloud-init was told nothing, the guest is asked about its first NIC.
func (n *Node) sources(m *Machine) (v4, v6 source) {
	nics := m.config.Current.NICs()
	if len(nics) == 0 || m.config.Digest == "" {
		nics = m.config.Next.NICs()
	}
	for i, nic := range nics {
		network := foundNetwork(nic)
		if i < len(n.Record.Applied.Networks) {
			network = n.Record.Applied.Networks[i]
		}
		if v4.address == "" {
			v4 = source{nic.MAC(), network.Address}
		}
		if v6.address == "" {
			v6 = source{nic.MAC(), network.IPv6Address}
		}
	}
	if len(nics) > 0 && v4.address == "" && v6.address == "" {
		v4 = source{nics[0].MAC(), addressing.DHCP}
	}
	return v4, v6
}

func (n *Node) observeStaticAddresses(m *Machine) {
	v4, v6 := n.sources(m)
	if !v4.dynamic() {
		n.IPv4 = addressing.Static(v4.address)
	}
	if !v6.dynamic() {
		n.IPv6 = addressing.Static(v6.address)
	}
}

func (n *Node) hasDynamicAddress(m *Machine) bool {
	v4, v6 := n.sources(m)
	return v4.dynamic() || v6.dynamic()
}

// observeLeases takes dynamic addresses from the agent's report, and tells whether all were there.
// One that is missing keeps its last value.
func (n *Node) observeLeases(m *Machine, interfaces []proxmox.GuestInterface) (complete bool) {
	onNIC := func(s source) []netip.Prefix {
		var addresses []netip.Prefix
		for _, each := range interfaces {
			if strings.EqualFold(each.MAC, s.mac) {
				addresses = append(addresses, each.Addresses...)
			}
		}
		return addresses
	}
	complete = true
	keep := func(address *string, found string) {
		if found == "" {
			complete = false
		} else {
			*address = found
		}
	}
	v4, v6 := n.sources(m)
	if v4.dynamic() {
		keep(&n.IPv4, addressing.Primary(addressing.IPv4, onNIC(v4), n.IPv4))
	}
	switch v6.address {
	case addressing.Auto:
		keep(&n.IPv6, addressing.Primary(addressing.IPv6, onNIC(v6), n.IPv6))
	case addressing.DHCP:
		keep(&n.IPv6, addressing.PrimaryLease(onNIC(v6), n.IPv6))
	}
	return complete
}

// askAgent looks once for the node's addresses.
func (n *Node) askAgent(ctx context.Context, m *Machine) (complete bool, err error) {
	interfaces, err := m.service.api.GuestInterfaces(ctx, m.at)
	return err == nil && n.observeLeases(m, interfaces), err
}
