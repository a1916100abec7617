package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// Take snapshots all of the VMs, or leaves them and their nodes as they were.
func (s Service) Take(ctx context.Context, spec Spec) (set Set, err error) {
	members := s.read(ctx, spec.Name, spec.IDs, nil)
	if err := each(members, (*member).readError); err != nil {
		return set, err
	}
	var controlPlanes []int
	err = withVMsLocked(ctx, spec.IDs, func() error {
		if err := s.cleanUpUnfinished(ctx, members); err != nil {
			return err
		}
		// One import brings the whole set, and Terraform takes only one.
		if taken := lists.Where(members, func(m *member) bool { return m.snapshotMark != nil }); len(taken) > 0 {
			return taken[0].nameTakenError()
		}
		controlPlanes, err = s.checkAllControlPlanes(ctx, members)
		return errors.Join(err, each(members, func(m *member) error { return m.checkReady(ctx, spec.Drain) }))
	})
	if err != nil {
		return set, err
	}
	if spec.Drain {
		defer func() {
			if err != nil {
				err = errors.Join(err, s.uncordon(ctx, lists.Where(members, func(m *member) bool { return m.cordoned })))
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
		set.UUIDs[m.id] = m.identity().UUID
	}
	err = withVMsLocked(ctx, spec.IDs, func() error {
		if err := each(members, func(m *member) error { return m.checkReady(ctx, false) }); err != nil {
			return err
		}
		set.TakenAt = time.Now().Truncate(time.Second)
		err := capture(ctx, members, mark.Snapshot{Set: set.ID, VMs: set.IDs(), ControlPlanes: controlPlanes, TakenAt: set.TakenAt.Unix(), Rollbacks: set.Rollbacks})
		if err == nil {
			err = each(members, func(m *member) error { return m.finish(ctx, set.ID) })
		}
		if err == nil {
			err = keepEtcd()
		}
		if err != nil {
			return errors.Join(err, each(members, func(m *member) error {
				return uninterrupted(ctx, stepLimit, func(ctx context.Context) error { return m.deleteSnapshot(ctx, set.ID) })
			}))
		}
		return nil
	})
	return set, err
}

// checkReady repeats the plan's checks on the VM as it is now, and adds those that only an apply may fail on.
func (m *member) checkReady(ctx context.Context, beforeDrain bool) error {
	switch err := m.reloadWhenUnlocked(ctx); {
	case err != nil:
		return err
	case m.snapshotMark != nil:
		return m.nameTakenError()
	case m.Roll().Kind != "":
		return problem.At("vm_ids", m.String()+" is in the middle of a roll", "Apply its node until pending_changes no longer lists rollout, then take the snapshot.")
	}
	return m.checkTake(ctx, beforeDrain)
}

func (m *member) nameTakenError() error {
	return problem.At("name", m.String()+" already has a snapshot named "+m.name,
		"Another pve_k8s_snapshot took it, or a run whose state was not saved. If it is not yours, choose another name. %s",
		problem.ImportHint("pve_k8s_snapshot", fmt.Sprint(m.name, "/", m.id)))
}

// finish marks the snapshot as finished. It checks what was really saved, since a volume may have been attached
// after the last check.
func (m *member) finish(ctx context.Context, set string) error {
	saved, err := m.savedSettings(ctx)
	if err != nil {
		return err
	}
	if foreign := m.foreignDisks(saved); len(foreign) > 0 {
		return m.volumesAttached(foreign)
	}
	return m.editSnapshotMark(ctx, set, func(mk *mark.Snapshot) { mk.Finished = true })
}

func (m *member) savedSettings(ctx context.Context) (settings proxmox.Settings, err error) {
	err = m.Retry(ctx, func() error {
		settings, err = m.SnapshotSettings(ctx, m.name)
		return err
	})
	return settings, m.failed("reading the snapshot of", err)
}

// cleanUpUnfinished undoes what a killed run left: paused VMs, and a set that lacks some snapshots. Such a set
// cannot be completed, since its VMs have run on.
func (s Service) cleanUpUnfinished(ctx context.Context, members []*member) error {
	if err := each(members, func(m *member) error { return m.resumeIfPaused(ctx) }); err != nil {
		return err
	}
	for _, m := range members {
		if m.snapshotMark == nil || m.snapshotMark.Finished {
			continue
		}
		// vm_ids may have changed since.
		left := *m.snapshotMark
		others := slices.DeleteFunc(slices.Clone(left.VMs), func(id int) bool { return slices.Contains(idsOf(members), id) })
		former := lists.Where(s.read(ctx, m.name, others, nil), func(m *member) bool { return m.inSet(left.Set) })
		if err := each(former, func(m *member) error { return m.resumeIfPaused(ctx) }); err != nil {
			return err
		}
		all := lists.Where(append(former, members...), func(m *member) bool { return m.inSet(left.Set) })
		// The unfinished go last, so that being killed again leaves nothing that passes for a whole set.
		finished := lists.Where(all, func(m *member) bool { return m.snapshotMark.Finished })
		unfinished := lists.Where(all, func(m *member) bool { return !m.snapshotMark.Finished })
		for _, group := range [][]*member{finished, unfinished} {
			if err := each(group, func(m *member) error { return m.deleteSnapshot(ctx, left.Set) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// resumeIfPaused resumes any paused VM: a run that is killed right after pausing it has left no mark yet.
func (m *member) resumeIfPaused(ctx context.Context) error {
	if err := m.reloadWhenUnlocked(ctx); err != nil {
		return err
	}
	paused := false
	err := m.Retry(ctx, func() (err error) {
		paused, err = m.API.Paused(ctx, m.At)
		return err
	})
	if !paused || err != nil {
		return err
	}
	problem.Warn(ctx, problem.New(m.String()+" was found paused", "A run that is killed during a snapshot leaves it so. It is resumed."))
	return m.resume(ctx)
}

const (
	stepLimit = 5 * time.Minute
	// pauseLimit is short, since the other VMs stand still until the last has paused.
	pauseLimit = time.Minute
)

// uninterrupted runs a step that neither Ctrl-C nor the resource's timeout may cut short.
func uninterrupted(ctx context.Context, limit time.Duration, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	return step(ctx)
}

// capture pauses all of the VMs before it takes any snapshot. Otherwise one member could be saved
// knowing of a write that another, saved a moment earlier, has yet to confirm, and raft does not
// survive a member that forgets. Paused, they are saved as after a power cut, which etcd is built for.
// A lone VM is not paused, so that its guest agent can answer and freeze the file systems.
func capture(ctx context.Context, members []*member, common mark.Snapshot) error {
	var toPause []*member
	marks := map[int]mark.Snapshot{}
	for _, m := range members {
		on, err := m.Running(ctx)
		if err != nil {
			return err
		}
		own := common
		own.Built, own.Off, own.Cordoned = m.Built(), !on, m.cordoned
		if marks[m.id] = own; on {
			toPause = append(toPause, m)
		}
	}
	if len(toPause) == 1 {
		toPause = nil
	}
	if err := pause(ctx, toPause); err != nil {
		return err
	}
	tflog.Info(ctx, "Taking the snapshots")
	// A paused VM's disks do not change, so the others need not wait for one whose task is slow or whose host has died.
	return each(members, func(m *member) error {
		err := uninterrupted(ctx, stepLimit, func(ctx context.Context) error {
			return m.failed("taking the snapshot of", m.API.TakeSnapshot(ctx, m.At, m.name, marks[m.id].Description()))
		})
		if !slices.Contains(toPause, m) {
			return err
		}
		if err == nil {
			err = uninterrupted(ctx, stepLimit, m.checkStillPaused)
		}
		return errors.Join(err, uninterrupted(ctx, stepLimit, m.resume))
	})
}

// pause leaves all of the VMs paused, or none.
func pause(ctx context.Context, members []*member) error {
	err := each(members, func(m *member) error {
		tflog.Info(ctx, "Pausing the VM", map[string]any{"vm_id": m.id})
		return uninterrupted(ctx, pauseLimit, func(ctx context.Context) error { return m.failed("pausing", m.API.Pause(ctx, m.At)) })
	})
	if err = errors.Join(err, context.Cause(ctx)); err == nil {
		return nil
	}
	return errors.Join(err, each(members, func(m *member) error { return uninterrupted(ctx, stepLimit, m.resume) }))
}

func (m *member) checkStillPaused(ctx context.Context) error {
	if paused, err := m.API.Paused(ctx, m.At); paused || err != nil {
		return m.failed("checking", err)
	}
	return problem.New(m.String()+" did not stay paused", "Something else resumed or restarted it, so the snapshots were not of one moment and are deleted. Apply again.")
}

func (m *member) resume(ctx context.Context) error {
	err := m.Retry(ctx, func() error { return m.API.Resume(ctx, m.At) })
	if err == nil || errors.Is(err, vm.ErrLockLeft) {
		return err
	}
	return problem.New(m.String()+" may still be paused",
		"%[1]w\n\nApply again, or run `qm resume %[2]d` on %[3]s. If that answers that the VM is locked, and no task of the VM is running, run `qm unlock %[2]d` first.",
		err, m.id, m.At.Host)
}
