package state

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/vm"
)

// InheritedMTUs tracks the MTUs that a VM's NICs took from their VNets. Proxmox gives a NIC its bridge's MTU when
// the VM starts, and does not show afterwards which it was.
type InheritedMTUs struct {
	// Run is nil while the VM is off.
	Run *Process `json:"run,omitempty"`
	// Booted is each VNet's MTU when the run was first seen, and Now when the VNet was last seen.
	Booted map[string]int `json:"booted,omitempty"`
	Now    map[string]int `json:"now,omitempty"`
}

// updatePendingMTU adds or removes pendingMTU, as the record says.
func (n *Node) updatePendingMTU() {
	t := n.Record.MTUs
	stale := t != nil && t.Run != nil && !maps.Equal(t.Booted, t.Now)
	if stale == slices.Contains(n.Pending, pendingMTU) {
		return
	}
	n.Pending = slices.DeleteFunc(slices.Clone(n.Pending), func(name string) bool { return name == pendingMTU })
	if stale {
		n.Pending = append(n.Pending, pendingMTU)
		slices.Sort(n.Pending)
	}
}

// followedBridges returns the bridges that may be VNets and from which the VM's NICs take their MTU.
func followedBridges(m *vm.Machine) []string {
	var names []string
	for _, nic := range m.Config.Current.NICs() {
		if name := nic.Properties.Get("bridge"); nic.MTU() == spec.BridgeMTU && proxmox.MayBeVNet(name) {
			names = append(names, name)
		}
	}
	return names
}

// TracksMTUs tells whether a refresh has to read the VNets' MTUs. After an import or a lost record, it does if any
// NIC may follow one.
func (n *Node) TracksMTUs(m *vm.Machine) bool {
	return n.Record.MTUs != nil || (n.Record.Imported || n.Record.Recovered) && len(followedBridges(m)) > 0
}

// RefreshMTUs updates Record.MTUs in a refresh. That costs one request for each host, which its nodes share.
func RefreshMTUs(ctx context.Context, inv *inventory.Inventory, n *Node, m *vm.Machine, power proxmox.Power) error {
	if !n.TracksMTUs(m) {
		return nil
	}
	return trackMTUs(ctx, inv, n, m, power, time.Time{})
}

// TrackMTUsNow is RefreshMTUs without the cache, for an apply, which may have changed the VNet and restarted the VM.
func TrackMTUsNow(ctx context.Context, inv *inventory.Inventory, n *Node, m *vm.Machine) error {
	if len(followedBridges(m)) == 0 {
		n.Record.MTUs = nil
		return nil
	}
	if n.Record.MTUs == nil {
		n.Record.MTUs = &InheritedMTUs{} // If the rest fails, this makes the next refresh try again.
	}
	power, err := m.Power(ctx)
	if err != nil {
		return err
	}
	return trackMTUs(ctx, inv, n, m, power, time.Now())
}

func trackMTUs(ctx context.Context, inv *inventory.Inventory, n *Node, m *vm.Machine, power proxmox.Power, since time.Time) error {
	was := ptr.Deref(n.Record.MTUs, InheritedMTUs{})
	now, err := appliedMTUs(ctx, inv, m.At.Host, followedBridges(m), was.Now, since)
	if err != nil {
		return err
	}
	t := &InheritedMTUs{Run: was.Run.StillRunning(m.At.Host, power), Booted: maps.Clone(now), Now: now}
	for name := range now {
		if mtu, known := was.Booted[name]; known && t.Run != nil {
			t.Booted[name] = mtu
		}
	}
	if power.Running {
		t.Run = &Process{m.At.Host, power.PID}
	}
	if n.Record.MTUs = t; len(now) == 0 {
		n.Record.MTUs = nil
	}
	return nil
}

// appliedMTUs returns the MTUs of those bridges that are managed VNets. One that cannot be read keeps its last.
func appliedMTUs(ctx context.Context, inv *inventory.Inventory, host string, names []string, last map[string]int, since time.Time) (map[string]int, error) {
	bridges, err := inv.Bridges(ctx, host, since)
	mtus := map[string]int{}
	for _, name := range names {
		if v, _ := inventory.MarkedVNet(bridges[name]); v.MTU != 0 {
			mtus[name] = v.MTU
		} else if mtu, known := last[name]; known {
			mtus[name] = mtu
		}
	}
	return mtus, err
}

// NoteMTUs learns, without a look at the VM, what this apply has done to the node's VNets.
func NoteMTUs(ctx context.Context, inv *inventory.Inventory, n *Node) error {
	t := n.Record.MTUs
	if t == nil {
		return nil
	}
	now, err := appliedMTUs(ctx, inv, n.Host, slices.Collect(maps.Keys(t.Now)), t.Now, time.Now())
	if err != nil && !inventory.IsUnreadable(err) { // Then the last MTUs are kept, and the step that needs the VM reports it.
		return err
	}
	n.Record.MTUs = &InheritedMTUs{t.Run, t.Booted, now}
	n.updatePendingMTU()
	return nil
}

// PredictMTUs makes a node what it will be once this plan has changed its VNets, and tells whether it does.
func PredictMTUs(inv *inventory.Inventory, n *Node) bool {
	t := n.Record.MTUs
	if t == nil || t.Run == nil {
		return false
	}
	then := maps.Clone(t.Now)
	for name := range then {
		if v, planned := inv.Plan.VNet(name); planned {
			then[name] = v.MTU // One that is not known yet counts as another.
		}
	}
	n.Record.MTUs = &InheritedMTUs{t.Run, t.Booted, then}
	n.updatePendingMTU()
	return !maps.Equal(then, t.Now)
}
