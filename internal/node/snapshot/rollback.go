package snapshot

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// RollBack stops all of the VMs, rolls all back, then starts all. count names the rollback, so that
// calling it again after a failure finishes it and never undoes what has been written since.
func (s Service) RollBack(ctx context.Context, set Set, count int64) error {
	return withVMsLocked(ctx, set.IDs(), func() error {
		members := s.read(ctx, set.Name, set.IDs(), set.UUIDs)
		err := each(members, func(m *member) error {
			if m.err == nil {
				m.err = m.reloadWhenUnlocked(ctx)
			}
			return m.checkHasSnapshot(set)
		})
		if err != nil {
			return err
		}
		if !reverted(members, count) {
			if err := s.checkRollBack(ctx, members); err != nil {
				return err
			}
			if err := revert(ctx, members, set.ID, count); err != nil {
				return errors.Join(err, problem.At("rollback_count", "The rollback to "+set.Name+" is unfinished",
					"VMs %s may be stopped, and at different points in time. Mend what the other errors name and apply again, which rolls them all back.", joinIDs(set.IDs())))
			}
		}
		tflog.Info(ctx, "Starting the VMs")
		if err := each(where(members, (*member).shouldRun), func(m *member) error { return m.failed("starting", m.Start(ctx)) }); err != nil {
			return errors.Join(err, problem.At("rollback_count", "Not all of the VMs have started", "They are all rolled back. Apply again, which only starts them."))
		}
		return markRolledBack(ctx, members, set.ID, count)
	})
}

// FinishMarks is for a rollback that was cut off between its last marks, so that it stays on
// record whichever VMs leave the set.
func (s Service) FinishMarks(ctx context.Context, set Set) error {
	behind := where(s.read(ctx, set.Name, set.IDs(), set.UUIDs), func(m *member) bool { return m.inSet(set.ID) && m.mark.Rollbacks < set.Rollbacks })
	return markRolledBack(ctx, behind, set.ID, set.Rollbacks)
}

func markRolledBack(ctx context.Context, members []*member, set string, count int64) error {
	return each(members, func(m *member) error {
		return m.editSnapshotMark(ctx, set, func(mk *mark.Snapshot) { mk.Rollbacks = count })
	})
}

func (m *member) checkHasSnapshot(set Set) error {
	if m.gone() || m.err == nil && (!m.inSet(set.ID) || m.snapshot.Incomplete) {
		return m.lostError()
	}
	return m.err
}

// reverted tells that all are back. If only some are, all go back again: something may have started
// those in between, among peers of a later time.
func reverted(members []*member, count int64) bool {
	return !slices.ContainsFunc(members, func(m *member) bool { return m.mark.Reverted != count })
}

// shouldRun goes by a node's own `started`, so that its next plan has nothing to undo.
func (m *member) shouldRun() bool {
	if facts := m.Facts(); facts.Cluster != "" {
		return !facts.MeantOff
	}
	return !m.mark.Off
}

func revert(ctx context.Context, members []*member, set string, count int64) error {
	steps := []struct {
		doing string
		do    func(*member) error
	}{
		{"Marking the snapshots", func(m *member) error {
			return m.editSnapshotMark(ctx, set, func(mk *mark.Snapshot) { mk.Begun, mk.Reverted = count, 0 })
		}},
		{"Stopping the VMs", func(m *member) error { return m.failed("stopping", m.PowerOff(ctx)) }},
		{"Checking the stopped VMs", func(m *member) error {
			if err := m.reloadWhenUnlocked(ctx); err != nil {
				return err
			}
			return m.checkDetached()
		}},
		{"Rolling the VMs back", func(m *member) error { return m.rollBack(ctx, set) }},
		{"Checking that no VM has run", func(m *member) error {
			if running, err := m.Running(ctx); !running || err != nil {
				return err
			}
			return problem.New(m.String()+" was started during the rollback", "It may have met peers that had not gone back yet.")
		}},
		{"Marking the snapshots", func(m *member) error {
			return m.editSnapshotMark(ctx, set, func(mk *mark.Snapshot) { mk.Reverted = count })
		}},
	}
	for _, step := range steps {
		tflog.Info(ctx, step.doing)
		if err := each(members, step.do); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) rollBack(ctx context.Context, set string) error {
	if !m.inSet(set) {
		return m.lostError()
	}
	if err := m.rewindMark(ctx, m.mark.Built); err != nil {
		return m.failed("marking", err)
	}
	found, err := m.withSnapshot(ctx, set, func(at proxmox.VM) error { return m.api.Rollback(ctx, at, m.name) })
	if _, failed := errors.AsType[*proxmox.TaskError](err); failed {
		return errors.Join(problem.New(m.String()+" could not be rolled back", "%w", err), m.lockLeftBy(ctx, err))
	}
	if err == nil && !found {
		return m.lostError()
	}
	return m.failed("rolling back", err)
}
