package node

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/seed"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/vm"
)

const (
	// agentGlance is all that a refresh gives a guest agent to answer.
	agentGlance = 2 * time.Second
	// fewHosts is up to how many hosts a refresh can afford to ask each for its live power states.
	fewHosts = 4
)

// Read returns the node as it is now, in one request of its own when its address is static. Of
// the spec it refreshes only what is set, so that what a template or a hand added is no difference.
func (s *Service) Read(ctx context.Context, n state.Node) (*state.Node, error) {
	if n.IsUnconfirmedClone() {
		return &n, nil
	}
	m, err := vm.Find(ctx, s.Inventory, n.Identity)
	if err != nil {
		return nil, err
	}
	if n.UUID == "" {
		if err := n.Adopt(m); err != nil {
			return nil, err
		}
	}
	s.Inventory.Plan.NoteInState(n.Spec.Cluster, n.Spec.Name)
	n.Record.FollowBootDisk(m.Built(), m.Swapped())
	seed.FindSnippets(&n, m)
	listing, err := s.Inventory.Listing(ctx)
	if err != nil {
		return nil, err
	}
	power, err := refreshPower(ctx, s.Inventory, listing, m, &n)
	if err != nil {
		return nil, err
	}
	if n.Spec.Started && !power.Running && m.Listed.HA.Managed() {
		if power, err = m.Power(ctx); err != nil {
			return nil, err
		}
	}
	// In a failover the VM is on its new host before it runs there.
	n.Spec.Started = power.Running || n.Spec.Started && power.HA.Starts()
	n.Record.GrownIn = n.Record.GrownIn.StillRunning(m.At.Host, power)
	if err := state.RefreshMTUs(ctx, s.Inventory, &n, m, power); err != nil {
		return nil, err
	}
	if n.Spec.Pool, err = foundPool(ctx, s.Inventory, listing, m, n.Spec.Pool); err != nil {
		return nil, err
	}
	n.Observe(m)
	n.ObserveSettings(m)
	if err := observeFirewall(ctx, s.Inventory, &n, m); err != nil {
		return nil, err
	}
	warnOfHandChanges(ctx, &n, m)
	warnOfHAError(ctx, &n, m)
	seed.WarnOfForeignSnippets(ctx, &n, m)
	n.Record.Uploads.Warn(ctx, "An apply erases it, and restarts nothing for that.")
	if power.Running && m.Config.Current.AgentEnabled() && n.HasDynamicAddress(m) {
		glance, cancel := context.WithTimeout(ctx, agentGlance)
		defer cancel()
		if _, err := n.AskAgent(glance, m); err != nil {
			tflog.Debug(ctx, "Keeping the last address", map[string]any{"node": n.Spec.Name, "reason": err.Error()})
		}
	}
	return &n, nil
}

// refreshPower takes the listing's lagging word only where it brings no news.
func refreshPower(ctx context.Context, inv *inventory.Inventory, listing *proxmox.Listing, m *vm.Machine, n *state.Node) (proxmox.Power, error) {
	agrees := !m.Listed.HasStats() || (m.Listed.Status == "running") == n.Spec.Started
	if agrees && n.Record.GrownIn == nil && !n.TracksMTUs(m) && !n.Record.Imported && len(listing.Hosts) > fewHosts {
		return proxmox.Power{Running: n.Spec.Started}, nil
	}
	all, err := inv.HostPower(ctx, m.At.Host, time.Time{})
	if power, ok := all[m.At.ID]; ok || err != nil {
		return power, err
	}
	return m.Power(ctx)
}

// foundPool keeps the wanted pool when the credentials may not see pools.
func foundPool(ctx context.Context, inv *inventory.Inventory, listing *proxmox.Listing, m *vm.Machine, want string) (string, error) {
	if want == "" {
		return "", nil
	}
	if m.Listed.Pool != "" || slices.Contains(listing.Pools, want) {
		return m.Listed.Pool, nil
	}
	if absent, err := inv.PoolAbsent(ctx, want); err != nil || absent {
		return "", err
	}
	return want, nil
}
