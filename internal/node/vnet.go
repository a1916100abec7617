package node

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/sdn"
)

// vnet is a network that pve_sdn_network manages.
type vnet struct {
	// hosts is empty for all of them, mtu 0 and cidr invalid where they are not known.
	hosts []string
	mtu   int
	cidr  netip.Prefix
}

func (v vnet) reaches(host string) bool { return len(v.hosts) == 0 || slices.Contains(v.hosts, host) }

// PlanVNet notes a managed VNet as this plan will leave it, so that nodes may name it. Zero values stand for what is not yet known.
func (s *Service) PlanVNet(name string, hosts []string, mtu int, cidr netip.Prefix) {
	s.planned.vnets.Store(name, vnet{hosts, mtu, cidr})
}

func (p *planned) vnet(name string) (vnet, bool) {
	value, _ := p.vnets.Load(name)
	v, ok := value.(vnet)
	return v, ok
}

// bridgesOn returns the names that a host will offer once this plan is applied.
func (p *planned) bridgesOn(host string, listed map[string]proxmox.Bridge) []string {
	names := slices.Collect(maps.Keys(listed))
	for key := range p.vnets.Range {
		name, _ := key.(string)
		names = slices.DeleteFunc(names, func(other string) bool { return other == name })
		if v, _ := p.vnet(name); v.reaches(host) {
			names = append(names, name)
		}
	}
	return names
}

// markedVNet reads the mark in a VNet's alias, which SDN.Use suffices to see.
func markedVNet(bridge proxmox.Bridge) (v vnet, managed bool) {
	if bridge.IsVNet {
		v.cidr, v.mtu, managed = sdn.ReadMark(bridge.Comment)
	}
	return v, managed
}

// managedVNet returns a VNet as this plan will leave it.
func (s *Service) managedVNet(ctx context.Context, host, name string) (v vnet, managed bool) {
	if v, managed = s.planned.vnet(name); managed || !proxmox.MayBeVNet(name) {
		return v, managed
	}
	bridges, _ := s.hostBridges(ctx, host) // The check of the bridges reports a failure.
	return markedVNet(bridges[name])
}

// vnetHosts returns the hosts that are up and in the zone of a managed VNet.
func (s *Service) vnetHosts(ctx context.Context, v *survey, name string) []string {
	var hosts []string
	for _, host := range v.listing.Hosts {
		if !host.Online {
			continue
		}
		if network, managed := s.managedVNet(ctx, host.Name, name); managed && network.reaches(host.Name) {
			hosts = append(hosts, host.Name)
		}
	}
	return hosts
}

// bridgeMTU makes a VirtIO card take its bridge's MTU at each start. Proxmox 8 needs it said.
const bridgeMTU = 1

// withVNetMTU returns a spec to write NICs from, in which those on a managed VNet follow its MTU unless they name one.
func (s *Service) withVNetMTU(ctx context.Context, spec Spec, host string, have proxmox.Settings) Spec {
	spec.Networks = slices.Clone(spec.Networks)
	for i, n := range spec.Networks {
		if _, managed := s.managedVNet(ctx, host, cmp.Or(n.Bridge, have.NIC(i).Properties.Get("bridge"))); managed {
			spec.Networks[i].MTU = cmp.Or(n.MTU, bridgeMTU)
		}
	}
	return spec
}
