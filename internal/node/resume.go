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

// findLeftover returns this node's unfinished VM, if an interrupted run left one that still suits.
// A finished one stops the create: adopting it would let create_before_destroy delete a live node.
func (b *creation) findLeftover(ctx context.Context, guests []inventory.Guest) (*vm.Machine, error) {
	if err := refuseUnreadNamesake(b.candidates.Listing, guests, b.spec); err != nil {
		return nil, err
	}
	for _, r := range inventory.MarkedAs(guests, b.spec.Cluster, b.spec.Name) {
		m, err := vm.Find(ctx, b.service.Inventory, vm.Identity{ID: r.ID, Claim: r.Mark.Claim})
		if err == nil && m.Mark != nil && m.Mark.Unfinished {
			err = m.AwaitUnlocked(ctx)
		}
		switch {
		case errors.Is(err, vm.ErrGone) || err == nil && m.Mark == nil:
			continue
		case err != nil:
			return nil, err
		case !m.Mark.Unfinished, !inventory.BelongsToCreate(b.spec.ClusterRef(), m.Mark, guests):
			return nil, alreadyExists(b.spec, m, "and belongs to another state, or to one that was lost")
		}
		m.PinUUID()
		if b.booted, err = m.Running(ctx); err != nil {
			return nil, err
		}
		switch {
		case b.canResume(m):
			return m, nil
		case b.booted:
			return nil, alreadyExists(b.spec, m, "left running by an interrupted apply with another template, id or host")
		}
		if err := b.service.discard(ctx, m, b.spec); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// refuseUnreadNamesake stops a create when a VM of its name is on a host that is down.
func refuseUnreadNamesake(listing *proxmox.Listing, guests []inventory.Guest, desired spec.Node) error {
	for _, guest := range listing.GuestsByID() {
		if guest.Name != desired.Name || guest.Template {
			continue
		}
		silent := slices.ContainsFunc(guests, func(r inventory.Guest) bool { return r.ID == guest.ID && r.HostDown })
		if (silent || !listing.Online(guest.Host)) && !drain.RemovalForced(desired.KubernetesName()) {
			return inventory.Unreachable("A VM named "+desired.Name+" is on a host that is down",
				"VM %d on %s may be this very node, and would come back as its twin. Bring the host back, or give this node another name. "+
					"If the host is dead for good, run again with %s=%s.", guest.ID, guest.Host, drain.ForceRemovalVariable, desired.KubernetesName())
		}
	}
	return nil
}

// canResume tells whether the configuration still asks for what the leftover is, and keeps the node
// on its host where it can no longer move.
func (b *creation) canResume(m *vm.Machine) bool {
	open := b.candidates.Eligible()
	fromTemplate := slices.ContainsFunc(open, func(candidate *schedule.Candidate) bool { return candidate.Template.ID == m.Mark.Template })
	if !fromTemplate || b.spec.ID != 0 && b.spec.ID != m.At.ID {
		return false
	}
	// Once configured it may have snippets or an upload on that host.
	if !spec.WasConfigured(m) && !b.booted {
		return true
	}
	if !slices.ContainsFunc(open, func(candidate *schedule.Candidate) bool { return candidate.Host.Name == m.At.Host }) {
		return false
	}
	b.candidates.Exclude(func(candidate *schedule.Candidate) string {
		if candidate.Host.Name != m.At.Host {
			return "its unfinished VM is on " + m.At.Host
		}
		return ""
	})
	return true
}

// discard removes a stopped VM that no state has ever held.
func (s *Service) discard(ctx context.Context, m *vm.Machine, desired spec.Node) error {
	m.PinUUID()
	if err := m.Set(ctx, proxmox.Settings{"protection": ""}); err != nil {
		return err
	}
	return s.destroy(ctx, m, desired)
}

// resume takes a leftover over under this create's claim.
func (b *creation) resume(ctx context.Context, m *vm.Machine) error {
	tflog.Info(ctx, "Resuming an unfinished VM", map[string]any{"node": b.spec.Name, "vm_id": m.At.ID})
	b.service.Inventory.Reserved.SetID(b.reservation, m.At.ID)
	m.Identity.Claim = ""
	if b.spec.StartsInOrder() && (spec.WasConfigured(m) || b.booted) {
		b.role = cmp.Or(m.Mark.BootstrapRole, mark.Joins)
	}
	m.EraseUploads(ctx)
	taken := b.newMark(m.At.ID)
	taken.Uploads = m.UploadsLeft()
	if err := m.Set(ctx, proxmox.Settings{"description": taken.Description("")}); err != nil {
		return err
	}
	m.Identity.Claim, b.machine = b.claim, m
	if err := m.Reload(ctx); err != nil || b.spec.Pool == m.Listed.Pool || b.spec.Pool == "" {
		return err
	}
	return m.API.JoinPool(ctx, m.At.ID, b.spec.Pool)
}

func alreadyExists(desired spec.Node, m *vm.Machine, why string) error {
	return problem.At("name", "Node "+desired.Name+" already exists",
		"VM %d on %s is %s of cluster %s, %s. If that is not this node, choose another name. create_before_destroy needs a new name too. %s",
		m.At.ID, m.At.Host, desired.Name, desired.Cluster, why, problem.ImportHint("pve_k8s_node_vm", strconv.Itoa(m.At.ID)))
}
