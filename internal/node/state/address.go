package state

import (
	"context"
	"net/netip"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/vm"
)

// addressSource is the NIC that has the node's address in one family, and how it gets it.
type addressSource struct{ mac, Address string }

func (s addressSource) dynamic() bool {
	return s.Address == addressing.DHCP || s.Address == addressing.Auto
}

// AddressSources picks, for each family, the first NIC that is set up for it. Matching by MAC keeps the
// CNI's interfaces out. Where cloud-init was told nothing, the guest is asked about its first NIC.
func (n *Node) AddressSources(m *vm.Machine) (v4, v6 addressSource) {
	nics := m.Config.Current.NICs()
	if len(nics) == 0 || m.Config.Digest == "" {
		nics = m.Config.Next.NICs()
	}
	for i, nic := range nics {
		network := spec.FoundNetwork(nic)
		if i < len(n.Record.Applied.Networks) {
			network = n.Record.Applied.Networks[i]
		}
		if v4.Address == "" {
			v4 = addressSource{nic.MAC(), network.Address}
		}
		if v6.Address == "" {
			v6 = addressSource{nic.MAC(), network.IPv6Address}
		}
	}
	if len(nics) > 0 && v4.Address == "" && v6.Address == "" {
		v4 = addressSource{nics[0].MAC(), addressing.DHCP}
	}
	return v4, v6
}

func (n *Node) observeStaticAddresses(m *vm.Machine) {
	v4, v6 := n.AddressSources(m)
	if !v4.dynamic() {
		n.IPv4 = addressing.Static(v4.Address)
	}
	if !v6.dynamic() {
		n.IPv6 = addressing.Static(v6.Address)
	}
}

// HasDynamicAddress tells that only the guest agent can say what one of the node's addresses is.
func (n *Node) HasDynamicAddress(m *vm.Machine) bool {
	v4, v6 := n.AddressSources(m)
	return v4.dynamic() || v6.dynamic()
}

// observeLeases takes dynamic addresses from the agent's report, and tells whether all were there.
// One that is missing keeps its last value.
func (n *Node) observeLeases(m *vm.Machine, interfaces []proxmox.GuestInterface) (complete bool) {
	onNIC := func(s addressSource) []netip.Prefix {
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
	v4, v6 := n.AddressSources(m)
	if v4.dynamic() {
		keep(&n.IPv4, addressing.Primary(addressing.IPv4, onNIC(v4), n.IPv4))
	}
	switch v6.Address {
	case addressing.Auto:
		keep(&n.IPv6, addressing.Primary(addressing.IPv6, onNIC(v6), n.IPv6))
	case addressing.DHCP:
		keep(&n.IPv6, addressing.PrimaryLease(onNIC(v6), n.IPv6))
	}
	return complete
}

// AskAgent asks the guest agent once for the node's dynamic addresses, and tells whether it had them all.
func (n *Node) AskAgent(ctx context.Context, m *vm.Machine) (complete bool, err error) {
	interfaces, err := m.API.GuestInterfaces(ctx, m.At)
	return err == nil && n.observeLeases(m, interfaces), err
}
