package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/pve/inventory"
)

// Delete removes the set's snapshot from some of its VMs. With drained, it uncordons their nodes.
func (s Service) Delete(ctx context.Context, set Set, ids []int, drained bool) error {
	members := where(s.read(ctx, set.Name, ids, set.UUIDs), func(m *member) bool { return !m.gone() })
	if err := each(members, func(m *member) error { return m.checkReachable(ctx) }); err != nil {
		return err
	}
	members = where(members, func(m *member) bool { return m.err == nil })
	if err := s.checkControlPlanesLeaveTogether(ctx, set, members); err != nil {
		return err
	}
	noteCordons(members, set.ID)
	err := withVMsLocked(ctx, ids, func() error {
		return each(where(members, func(m *member) bool { return m.inSet(set.ID) }), func(m *member) error { return m.deleteSnapshot(ctx, set.ID) })
	})
	if drained {
		err = errors.Join(err, s.uncordon(ctx, where(members, func(m *member) bool { return !m.inSet(set.ID) })))
	}
	return err
}

func (m *member) checkReachable(ctx context.Context) error {
	down, explained := errors.AsType[*problem.Problem](m.err)
	switch {
	case !explained || !errors.Is(m.err, inventory.ErrUnreachable):
		return m.err
	case drain.RemovalForced(m.name):
		problem.Warn(ctx, problem.New(fmt.Sprintf("Snapshot %s is left on VM %d", m.name, m.id),
			"If the VM returns, run `qm delsnapshot %d %s`, and uncordon its node if it was drained.", m.id, m.name))
		return nil
	}
	return problem.New(down.Summary, "%s To leave its snapshot behind, run with %s=%s.", down.Detail, drain.ForceRemovalVariable, m.name)
}

// checkControlPlanesLeaveTogether refuses to take a control plane that still exists out of the set while others
// stay in it. Only the apply can tell, since a scale-down destroys the VM first.
func (s Service) checkControlPlanesLeaveTogether(ctx context.Context, set Set, leaving []*member) error {
	for _, m := range leaving {
		if !m.inSet(set.ID) || !slices.Contains(m.snapshotMark.ControlPlanes, m.id) {
			continue
		}
		stays := func(id int) bool { return set.UUIDs[id] != "" && !slices.Contains(idsOf(leaving), id) }
		rest := where(s.read(ctx, set.Name, slices.DeleteFunc(slices.Clone(m.snapshotMark.ControlPlanes), func(id int) bool { return !stays(id) }), set.UUIDs),
			func(m *member) bool { return m.inSet(set.ID) })
		if len(rest) > 0 {
			return problem.At("vm_ids", "The snapshot would have some but not all of the control planes",
				"%s still exists, and VMs %s could never be rolled back without it. Put it back in vm_ids, or take them all out.", m, joinIDs(idsOf(rest)))
		}
	}
	return nil
}
