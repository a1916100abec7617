package inventory

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/sdn"
)

// VNet is a network that pve_sdn_network manages.
type VNet struct {
	// Hosts is empty for all of them, mtu 0 and cidr invalid where they are not known.
	Hosts []string
	MTU   int
	CIDR  netip.Prefix
}

func (v VNet) Reaches(host string) bool { return len(v.Hosts) == 0 || slices.Contains(v.Hosts, host) }

// ExpectVNet notes a managed VNet as this plan will leave it, so that nodes may name it. Zero values stand for what is not yet known.
func (p *Plan) ExpectVNet(name string, hosts []string, mtu int, cidr netip.Prefix) {
	p.vnets.Store(name, VNet{hosts, mtu, cidr})
}

func (p *Plan) VNet(name string) (VNet, bool) {
	value, _ := p.vnets.Load(name)
	v, ok := value.(VNet)
	return v, ok
}

// BridgesOn returns the names that a host will offer once this plan is applied.
func (p *Plan) BridgesOn(host string, listed map[string]proxmox.Bridge) []string {
	names := slices.Collect(maps.Keys(listed))
	for key := range p.vnets.Range {
		name, _ := key.(string)
		names = slices.DeleteFunc(names, func(other string) bool { return other == name })
		if v, _ := p.VNet(name); v.Reaches(host) {
			names = append(names, name)
		}
	}
	return names
}

// MarkedVNet reads the mark in a VNet's alias, which SDN.Use suffices to see.
func MarkedVNet(bridge proxmox.Bridge) (v VNet, managed bool) {
	if bridge.IsVNet {
		v.CIDR, v.MTU, managed = sdn.ReadMark(bridge.Comment)
	}
	return v, managed
}

// ManagedVNet returns a VNet as this plan will leave it.
func (inv *Inventory) ManagedVNet(ctx context.Context, host, name string) (v VNet, managed bool) {
	if v, managed = inv.Plan.VNet(name); managed || !proxmox.MayBeVNet(name) {
		return v, managed
	}
	bridges, _ := inv.Bridges(ctx, host, time.Time{}) // The check of the bridges reports a failure.
	return MarkedVNet(bridges[name])
}

func (inv *Inventory) Bridges(ctx context.Context, host string, moment time.Time) (map[string]proxmox.Bridge, error) {
	return inv.bridges.Since(ctx, host, moment, func() (map[string]proxmox.Bridge, error) { return inv.API.Bridges(ctx, host) })
}
