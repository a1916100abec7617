package inventory

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/sdn"
)

// Plan notes what the resources planned so far will create, so that others may name it before it exists.
type Plan struct {
	pools, vnets, newIDs, inState sync.Map
}

// ExpectPool notes a pool that this plan creates.
func (p *Plan) ExpectPool(name string) { p.pools.Store(name, true) }

// ExpectVM notes the id of a node that this plan creates.
func (p *Plan) ExpectVM(id int) { p.newIDs.Store(id, true) }

// NoteInState notes a node that this run has refreshed.
func (p *Plan) NoteInState(cluster, name string) { p.inState.Store(cluster+"/"+name, true) }

// InState tells whether this run has refreshed a node. If the plan creates such a node, it is tainted.
func (p *Plan) InState(cluster, name string) bool {
	_, read := p.inState.Load(cluster + "/" + name)
	return read
}

// WillCreate tells whether a node that has been planned so far is to be created with this id.
func (p *Plan) WillCreate(id int) bool {
	_, planned := p.newIDs.Load(id)
	return planned
}

// HasPool tells whether this plan creates a pool.
func (p *Plan) HasPool(name string) bool {
	_, planned := p.pools.Load(name)
	return planned
}

// VNet is a network that pve_sdn_network manages.
type VNet struct {
	// Hosts is empty for all hosts. MTU and CIDR are zero while they are not known.
	Hosts []string
	MTU   int
	CIDR  netip.Prefix
}

// Reaches tells whether a host is in the network's zone.
func (v VNet) Reaches(host string) bool { return len(v.Hosts) == 0 || slices.Contains(v.Hosts, host) }

// ExpectVNet notes a managed VNet as this plan will leave it, so that nodes may name it. Zero values stand for what is not yet known.
func (p *Plan) ExpectVNet(name string, hosts []string, mtu int, cidr netip.Prefix) {
	p.vnets.Store(name, VNet{hosts, mtu, cidr})
}

// VNet returns what ExpectVNet noted.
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

// PlannedTemplate is the template as the apply will leave it, so that the plan can tell what cloning it takes.
type PlannedTemplate struct {
	Copies []Template
	// CloneNeeds is what a node will need on the new copies, whose ids are not known yet.
	CloneNeeds []permission.Need
}

// UnbuiltID stands for the id of a copy that is yet to be built. Proxmox's own start at 100.
const UnbuiltID = 1

// Expect notes a template that this plan builds or renews, so that nodes may name it.
func (ts *Templates) Expect(name string, outcome PlannedTemplate) {
	ts.expected.Store(name, outcome)
}

// Planned returns what Expect noted for a template's name or ref.
func (ts *Templates) Planned(ref string) (PlannedTemplate, bool) {
	name, _, _ := mark.ParseTemplateRef(ref)
	stored, _ := ts.expected.Load(name)
	outcome, planned := stored.(PlannedTemplate)
	return outcome, planned
}

// IsPlanned tells whether this plan builds or renews a template.
func (ts *Templates) IsPlanned(ref string) bool {
	_, planned := ts.Planned(ref)
	return planned
}

// NoteBuilt drops all that is cached about a template and about the VMs that are or were its copies.
func (ts *Templates) NoteBuilt(name string, ids []int) {
	ts.expected.Delete(name)
	for _, id := range ids {
		ts.inventory.ForgetConfig(id)
	}
	ts.inventory.ForgetListing()
	ts.found.Clear()
}
