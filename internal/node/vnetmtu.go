package node

import (
	"context"
	"maps"
	"slices"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
)

// pendingMTU stands in pending_changes while a VM runs with an MTU that its VNet no longer has.
const pendingMTU = "mtu"

// InheritedMTUs is kept because Proxmox hands a card its bridge's MTU at the start, and does not tell afterwards which it was.
type InheritedMTUs struct {
	// Run is nil while the VM is off.
	Run *Run `json:"run,omitempty"`
	// Booted is each VNet's MTU when the run was first seen, and Now when the VNet was last seen.
	Booted map[string]int `json:"booted,omitempty"`
	Now    map[string]int `json:"now,omitempty"`
}

// listMTUs brings Pending in line with the record.
func (n *Node) listMTUs() {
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

// followedBridges names the possible VNets from which the VM's cards take their MTU.
func followedBridges(m *Machine) []string {
	var names []string
	for _, nic := range m.config.Current.NICs() {
		if name := nic.Properties.Get("bridge"); nic.MTU() == bridgeMTU && proxmox.MayBeVNet(name) {
			names = append(names, name)
		}
	}
	return names
}

// tracksMTUs tells whether a refresh has to look. After an import or a lost record it has to find out.
func (n *Node) tracksMTUs(m *Machine) bool {
	return n.Record.MTUs != nil || (n.Record.Imported || n.Record.Recovered) && len(followedBridges(m)) > 0
}

// refreshMTUs costs one request for each host, shared among its nodes.
func (s *Service) refreshMTUs(ctx context.Context, n *Node, m *Machine, power proxmox.Power) error {
	if !n.tracksMTUs(m) {
		return nil
	}
	return s.trackMTUs(ctx, n, m, power, time.Time{})
}

// trackMTUsNow is for an apply, which may have changed the VNet and restarted the VM.
func (s *Service) trackMTUsNow(ctx context.Context, n *Node, m *Machine) error {
	if len(followedBridges(m)) == 0 {
		n.Record.MTUs = nil
		return nil
	}
	if n.Record.MTUs == nil {
		n.Record.MTUs = &InheritedMTUs{} // If this look fails, a refresh takes it up.
	}
	power, err := m.power(ctx)
	if err != nil {
		return err
	}
	return s.trackMTUs(ctx, n, m, power, time.Now())
}

func (s *Service) trackMTUs(ctx context.Context, n *Node, m *Machine, power proxmox.Power, since time.Time) error {
	was := valueOr(n.Record.MTUs, InheritedMTUs{})
	now, err := s.appliedMTUs(ctx, m.at.Host, followedBridges(m), was.Now, since)
	if err != nil {
		return err
	}
	t := &InheritedMTUs{Run: was.Run.stillRunning(m.at.Host, power), Booted: maps.Clone(now), Now: now}
	for name := range now {
		if mtu, known := was.Booted[name]; known && t.Run != nil {
			t.Booted[name] = mtu
		}
	}
	if power.Running {
		t.Run = &Run{m.at.Host, power.PID}
	}
	if n.Record.MTUs = t; len(now) == 0 {
		n.Record.MTUs = nil
	}
	return nil
}

// appliedMTUs returns the MTUs of those bridges that are managed VNets. One that is out of sight keeps its last.
func (s *Service) appliedMTUs(ctx context.Context, host string, names []string, last map[string]int, since time.Time) (map[string]int, error) {
	bridges, err := s.hostBridgesSince(ctx, host, since)
	mtus := map[string]int{}
	for _, name := range names {
		if v, _ := markedVNet(bridges[name]); v.mtu != 0 {
			mtus[name] = v.mtu
		} else if mtu, known := last[name]; known {
			mtus[name] = mtu
		}
	}
	return mtus, err
}

// noteMTUs learns, without a look at the VM, what this apply has done to the node's VNets.
func (s *Service) noteMTUs(ctx context.Context, n *Node) error {
	t := n.Record.MTUs
	if t == nil {
		return nil
	}
	now, err := s.appliedMTUs(ctx, n.Host, slices.Collect(maps.Keys(t.Now)), t.Now, time.Now())
	if err != nil && !outOfSight(err) { // Then the last stand, and whatever needs the VM reports it.
		return err
	}
	n.Record.MTUs = &InheritedMTUs{t.Run, t.Booted, now}
	n.listMTUs()
	return nil
}

// foreseeMTUs makes a node what it will be once this plan has changed its VNets, and tells whether it does.
func (s *Service) foreseeMTUs(n *Node) bool {
	t := n.Record.MTUs
	if t == nil || t.Run == nil {
		return false
	}
	then := maps.Clone(t.Now)
	for name := range then {
		if v, planned := s.planned.vnet(name); planned {
			then[name] = v.mtu // One that is not known yet counts as another.
		}
	}
	n.Record.MTUs = &InheritedMTUs{t.Run, t.Booted, then}
	n.listMTUs()
	return !maps.Equal(then, t.Now)
}
