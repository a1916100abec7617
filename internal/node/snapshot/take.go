package snapshot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// Take snapshots all of the VMs, or leaves them and their nodes as they were.
func (s Service) Take(ctx context.Context, spec Spec) (set Set, err error) {
	members := s.read(ctx, spec.Name, spec.IDs, nil)
	if err := each(members, (*member).unreadable); err != nil {
		return set, err
	}
	var planes []int
	err = claimed(ctx, spec.IDs, func() error {
		if err := s.sweep(ctx, members); err != nil {
			return err
		}
		// One import brings the whole set, and Terraform takes only one.
		if taken := where(members, func(m *member) bool { return m.mark != nil }); len(taken) > 0 {
			return taken[0].taken()
		}
		planes, err = s.checkWhole(ctx, members)
		return errors.Join(err, each(members, func(m *member) error { return m.ready(ctx, spec.Drain) }))
	})
	if err != nil {
		return set, err
	}
	if spec.Drain {
		defer func() {
			if err != nil {
				err = errors.Join(err, s.uncordon(ctx, where(members, func(m *member) bool { return m.cordoned })))
			}
		}()
		if err := s.drain(ctx, members); err != nil {
			return set, err
		}
	}
	keepEtcd, discardEtcd, err := s.downloadEtcd(ctx, members, spec.EtcdPath)
	if err != nil {
		return set, err
	}
	defer discardEtcd()

	set = Set{Name: spec.Name, ID: mark.NewClaim(), UUIDs: map[int]string{}, Rollbacks: spec.Rollbacks}
	for _, m := range members {
		set.UUIDs[m.id] = m.Facts().Node.UUID
	}
	err = claimed(ctx, spec.IDs, func() error {
		if err := each(members, func(m *member) error { return m.ready(ctx, false) }); err != nil {
			return err
		}
		set.TakenAt = time.Now().Truncate(time.Second)
		err := capture(ctx, members, mark.Snapshot{Set: set.ID, VMs: set.IDs(), ControlPlanes: planes, TakenAt: set.TakenAt.Unix(), Rollbacks: set.Rollbacks})
		if err == nil {
			err = each(members, func(m *member) error { return m.finish(ctx, set.ID) })
		}
		if err == nil {
			err = keepEtcd()
		}
		if err != nil {
			return errors.Join(err, each(members, func(m *member) error {
				return regardless(ctx, stepLimit, func(ctx context.Context) error { return m.drop(ctx, set.ID) })
			}))
		}
		return nil
	})
	return set, err
}

// ready makes the checks of the plan on the VM as it is now, and those that only an apply may fail on.
func (m *member) ready(ctx context.Context, beforeDrain bool) error {
	switch err := m.settle(ctx); {
	case err != nil:
		return err
	case m.mark != nil:
		return m.taken()
	case m.Facts().MidRoll:
		return problem.At("vm_ids", m.String()+" is in the middle of a roll", "Apply its node until pending_changes no longer lists rollout, then take the snapshot.")
	}
	return m.checkTake(ctx, beforeDrain)
}

func (m *member) taken() error {
	return problem.At("name", m.String()+" already has a snapshot named "+m.name,
		"Another pve_k8s_snapshot took it, or a run whose state was not saved. If it is not yours, choose another name. %s",
		problem.ImportHint("pve_k8s_snapshot", fmt.Sprint(m.name, "/", m.id)))
}

// finish looks at what was really saved, since a volume may have been attached after the last check.
func (m *member) finish(ctx context.Context, set string) error {
	saved, err := m.saved(ctx)
	if err != nil {
		return err
	}
	if foreign := m.foreignDisks(saved); len(foreign) > 0 {
		return m.volumesAttached(foreign)
	}
	return m.remark(ctx, set, func(mk *mark.Snapshot) { mk.Finished = true })
}

func (m *member) saved(ctx context.Context) (settings proxmox.Settings, err error) {
	err = m.Try(ctx, func(at proxmox.VM) error {
		settings, err = m.api.SnapshotSettings(ctx, at, m.name)
		return err
	})
	return settings, m.failed("reading the snapshot of", err)
}
