package node

import "net/netip"

// vnet is a network that pve_sdn_network manages.
type vnet struct {
	// hosts is empty for all of them, mtu 0 and cidr invalid where they are not known.
	hosts []string
	mtu   int
	cidr  netip.Prefix
}

// PlanVNet notes a managed VNet as this plan will leave it, so that nodes may name it. Zero values stand for what is not yet known.
func (s *Service) PlanVNet(name string, hosts []string, mtu int, cidr netip.Prefix) {
	s.planned.vnets.Store(name, vnet{hosts, mtu, cidr})
}
