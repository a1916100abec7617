package snapshot

import (
	"context"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// sweep undoes what a killed run left: paused VMs, and a set that is not whole. Such a set cannot
// be completed, since the moment has passed.
func (s Service) sweep(ctx context.Context, members []*member) error {
	if err := each(members, func(m *member) error { return m.wake(ctx) }); err != nil {
		return err
	}
	for _, m := range members {
		if m.mark == nil || m.mark.Finished {
			continue
		}
		// vm_ids may have changed since.
		left := *m.mark
		others := slices.DeleteFunc(slices.Clone(left.VMs), func(id int) bool { return slices.Contains(idsOf(members), id) })
		former := where(s.read(ctx, m.name, others, nil), func(m *member) bool { return m.in(left.Set) })
		if err := each(former, func(m *member) error { return m.wake(ctx) }); err != nil {
			return err
		}
		all := where(append(former, members...), func(m *member) bool { return m.in(left.Set) })
		// The unfinished go last, so that being killed again leaves nothing that passes for a whole set.
		finished, unfinished := where(all, func(m *member) bool { return m.mark.Finished }), where(all, func(m *member) bool { return !m.mark.Finished })
		for _, group := range [][]*member{finished, unfinished} {
			if err := each(group, func(m *member) error { return m.drop(ctx, left.Set) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// wake resumes any paused VM: a run that is killed right after pausing it has left no mark yet.
func (m *member) wake(ctx context.Context) error {
	if err := m.settle(ctx); err != nil {
		return err
	}
	paused := false
	err := m.Try(ctx, func(at proxmox.VM) (err error) {
		paused, err = m.api.Paused(ctx, at)
		return err
	})
	if !paused || err != nil {
		return err
	}
	problem.Warn(ctx, problem.New(m.String()+" was found paused", "A run that is killed during a snapshot leaves it so. It is resumed."))
	return m.resume(ctx)
}
