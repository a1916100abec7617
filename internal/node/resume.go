package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// findLeftover returns this node's unfinished VM, if an interrupted run left one that still fits the spec. A
// finished one stops the create: adopting it would let create_before_destroy delete a live node.
func (c *creation) findLeftover(ctx context.Context, guests []inventory.Guest) (*vm.Machine, error) {
	if err := refuseSameNameOnDownHost(c.candidates.Listing, guests, c.spec); err != nil {
		return nil, err
	}
	for _, guest := range inventory.MarkedAs(guests, c.spec.Cluster, c.spec.Name) {
		m, err := vm.Find(ctx, c.service.Inventory, vm.Identity{ID: guest.ID, Claim: guest.Mark.Claim})
		if err == nil && m.MarkOrZero().Unfinished {
			err = m.AwaitUnlocked(ctx)
		}
		switch {
		case errors.Is(err, vm.ErrGone) || err == nil && m.Mark == nil:
			continue
		case err != nil:
			return nil, err
		case !m.Mark.Unfinished, !inventory.BelongsToCreate(c.spec.ClusterRef(), m.Mark, guests):
			return nil, alreadyExists(c.spec, m, "and belongs to another state, or to one that was lost")
		}
		m.PinUUID()
		if c.booted, err = m.Running(ctx); err != nil {
			return nil, err
		}
		switch {
		case c.canResume(m):
			return m, nil
		case c.booted:
			return nil, alreadyExists(c.spec, m, "left running by an interrupted apply with another template, id or host")
		}
		if err := c.service.discard(ctx, m, c.spec); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// refuseSameNameOnDownHost stops a create when a VM of its name is on a host that is down.
func refuseSameNameOnDownHost(listing *proxmox.Listing, guests []inventory.Guest, desired spec.Node) error {
	for _, guest := range listing.GuestsByID() {
		if guest.Name != desired.Name || guest.Template {
			continue
		}
		hostDown := slices.ContainsFunc(guests, func(g inventory.Guest) bool { return g.ID == guest.ID && g.HostDown })
		if (hostDown || !listing.Online(guest.Host)) && !drain.RemovalForced(desired.KubernetesName()) {
			return inventory.Unreachable("A VM named "+desired.Name+" is on a host that is down",
				"VM %d on %s may be this very node, and there would be two of it when the host returns. Bring the host back, or give this node another name. "+
					"If the host is dead for good, run again with %s=%s.", guest.ID, guest.Host, drain.ForceRemovalVariable, desired.KubernetesName())
		}
	}
	return nil
}

// canResume tells whether the leftover still fits the spec. If it can no longer move, every other host is ruled out.
func (c *creation) canResume(m *vm.Machine) bool {
	eligible := c.candidates.Eligible()
	fromTemplate := slices.ContainsFunc(eligible, func(candidate *schedule.Candidate) bool { return candidate.Template.ID == m.Mark.Template })
	if !fromTemplate || c.spec.ID != 0 && c.spec.ID != m.At.ID {
		return false
	}
	// Once configured it may have snippets or an upload on that host.
	if !spec.WasConfigured(m) && !c.booted {
		return true
	}
	if !slices.ContainsFunc(eligible, func(candidate *schedule.Candidate) bool { return candidate.Host.Name == m.At.Host }) {
		return false
	}
	c.candidates.Exclude(func(candidate *schedule.Candidate) string {
		if candidate.Host.Name != m.At.Host {
			return "its unfinished VM is on " + m.At.Host
		}
		return ""
	})
	return true
}

// discard removes a stopped VM that no state has ever held.
func (s *Service) discard(ctx context.Context, m *vm.Machine, node spec.Node) error {
	m.PinUUID()
	if err := m.Set(ctx, proxmox.Settings{"protection": ""}); err != nil {
		return err
	}
	return s.destroy(ctx, m, node)
}

// resume takes over a leftover by writing this create's claim into its mark.
func (c *creation) resume(ctx context.Context, m *vm.Machine) error {
	tflog.Info(ctx, "Resuming an unfinished VM", map[string]any{"node": c.spec.Name, "vm_id": m.At.ID})
	c.service.Inventory.Reserved.SetID(c.reservation, m.At.ID)
	m.Identity.Claim = ""
	if c.spec.StartsInOrder() && (spec.WasConfigured(m) || c.booted) {
		c.bootstrapRole = cmp.Or(m.Mark.BootstrapRole, mark.Joins)
	}
	m.EraseUploads(ctx)
	taken := c.newMark(m.At.ID)
	taken.Uploads = m.UploadsLeft()
	if err := m.Set(ctx, proxmox.Settings{"description": taken.Description("")}); err != nil {
		return err
	}
	m.Identity.Claim, c.machine = c.claim, m
	if err := m.Reload(ctx); err != nil || c.spec.Pool == m.Listed.Pool || c.spec.Pool == "" {
		return err
	}
	return m.API.JoinPool(ctx, m.At.ID, c.spec.Pool)
}

func alreadyExists(desired spec.Node, m *vm.Machine, why string) error {
	return problem.At("name", "Node "+desired.Name+" already exists",
		"VM %d on %s is %s of cluster %s, %s. If that is not this node, choose another name. create_before_destroy needs a new name too. %s",
		m.At.ID, m.At.Host, desired.Name, desired.Cluster, why, problem.ImportHint("pve_k8s_node_vm", strconv.Itoa(m.At.ID)))
}
