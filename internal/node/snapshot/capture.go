package snapshot

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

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
