package vm

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

// Retry repeats a step that is safe to repeat while something transient is in its way: a lock, someone else's
// write, a migration, a lost reply, or a volume that the host does not see yet. The VM is found and checked again
// before each repeat.
func (m *Machine) Retry(ctx context.Context, step func() error) error {
	return m.retry(ctx, maxLostReplies, step)
}

// RetryWhileLocked is Retry for a step that must not take effect twice, so a lost reply fails it.
func (m *Machine) RetryWhileLocked(ctx context.Context, step func() error) error {
	return m.retry(ctx, 0, step)
}

func (m *Machine) retry(ctx context.Context, lostRepliesAllowed int, step func() error) error {
	var obstacle error
	var volumes volumeWait
	lostReplies := 0
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		if obstacle != nil {
			if err := m.Reload(ctx); err != nil {
				return false, err
			}
		}
		// Each attempt would leave a failed task in Proxmox's log, for as long as the backup takes.
		if proxmox.IsLockContention(obstacle) {
			if err := m.AwaitBackup(ctx); err != nil {
				return false, err
			}
			if err := m.checkLockLeft(ctx); err != nil {
				return false, err
			}
		}
		err := step()
		if proxmox.IsOutcomeUnknown(err) {
			lostReplies++
		}
		transient := proxmox.IsLockContention(err) || proxmox.IsStaleDigest(err) || proxmox.IsNotOnHost(err) ||
			proxmox.IsOutcomeUnknown(err) && lostReplies <= lostRepliesAllowed
		late := lostRepliesAllowed > 0 && proxmox.IsVolumeMissing(err) // A step that is not safe to repeat may be half done.
		if !transient && !late {
			return true, err
		}
		if obstacle = err; late {
			if err := volumes.pause(ctx, err, namesLocalVolume(ctx, m.inventory, err, m.Config.Next.Drives())); err != nil {
				return true, err
			}
		}
		tflog.Debug(ctx, "Trying again", map[string]any{"vm_id": m.At.ID, "reason": err.Error()})
		return false, nil
	})
	if _, explained := errors.AsType[*problem.Problem](err); explained && m.inBackup() {
		return err
	}
	return withObstacle(ctx, err, obstacle)
}

const maxLostReplies = 3

// withObstacle says what an operation was waiting for when its time ran out.
func withObstacle(ctx context.Context, err, obstacle error) error {
	if err != nil && obstacle != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return fmt.Errorf("%w, while Proxmox answered: %s", context.Cause(ctx), obstacle.Error())
	}
	return err
}

const cleanupAttempts = 3

// RetryCleanup tries a cleanup three times, whatever its error. Its failure is only a warning, so no later apply
// repeats it.
func RetryCleanup(ctx context.Context, tidy func() error) error {
	attempts := 0
	return wait.Until(ctx, func(context.Context) (bool, error) {
		err := tidy()
		if attempts++; err != nil && attempts < cleanupAttempts && !proxmox.IsForbidden(err) && ctx.Err() == nil {
			return false, nil
		}
		return true, err
	})
}

func (m *Machine) inBackup() bool { return m.Config.Current["lock"] == "backup" }

// AwaitBackup waits until no backup holds the VM, which may take hours.
func (m *Machine) AwaitBackup(ctx context.Context) error {
	if !m.inBackup() {
		return nil
	}
	tflog.Info(ctx, "Waiting for a backup to end", map[string]any{"vm_id": m.At.ID})
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		err := m.Reload(ctx)
		return !m.inBackup(), err
	})
	if err != nil && ctx.Err() != nil {
		return problem.New(fmt.Sprintf("A backup holds VM %d", m.At.ID),
			"Waiting for it to end: %w. Apply again when it has. If no backup is running, run `qm unlock %d` on %s.", context.Cause(ctx), m.At.ID, m.At.Host)
	}
	return err
}

// AwaitUnlocked waits out a clone, migration or backup that holds the VM.
func (m *Machine) AwaitUnlocked(ctx context.Context) error {
	if m.Config.Current["lock"] == "" {
		return nil
	}
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		err := m.Reload(ctx)
		if err == nil {
			err = m.checkLockLeft(ctx)
		}
		return m.Config.Current["lock"] == "", err
	})
	if lock := m.Config.Current["lock"]; ctx.Err() != nil && lock != "" {
		return problem.New(fmt.Sprintf("VM %d stays locked", m.At.ID),
			"Waiting for its %s lock: %w. If no such task is running, run `qm unlock %d` on %s.", lock, context.Cause(ctx), m.At.ID, m.At.Host)
	}
	return err
}

// ErrLockLeft marks the error about a lock whose task has ended. Waiting is of no use: only root can lift it.
var ErrLockLeft = errors.New("a failed task left the VM locked")

// lockTasks gives the task that takes each of the locks that Proxmox can keep after a failure.
var lockTasks = map[string]string{"snapshot": "qmsnapshot", "snapshot-delete": "qmdelsnapshot", "rollback": "qmrollback"}

// checkLockLeft fails if a failed task left the VM's lock behind. Where that cannot be shown, as when the task is
// another user's and hidden from ours, it returns nil and the caller goes on waiting.
func (m *Machine) checkLockLeft(ctx context.Context) error {
	lock := m.Config.Current["lock"]
	if lockTasks[lock] == "" {
		return nil
	}
	failed, err := m.API.LastTaskFailure(ctx, m.At, lockTasks[lock])
	if failed == nil || err != nil {
		return nil
	}
	// The task may have cleaned up and ended since the lock was read.
	if err := m.Reload(ctx); err != nil || m.Config.Current["lock"] != lock {
		return err
	}
	snapshots, err := m.API.Snapshots(ctx, m.At)
	if err != nil {
		return err
	}
	paused, err := m.API.Paused(ctx, m.At)
	if err != nil {
		return err
	}
	power, err := m.API.Power(ctx, m.At)
	if err != nil {
		return err
	}
	left := leftLock{at: m.At, lock: lock, snapshots: snapshots, paused: paused}
	left.mayBeFrozen = lock == "snapshot" && power.Running && !paused && m.Config.Current.AgentEnabled()
	return left.explain(failed)
}

// leftLock is the state in which a failed task has left a VM.
type leftLock struct {
	at                  proxmox.VM
	lock                string
	snapshots           []proxmox.Snapshot
	paused, mayBeFrozen bool
}

// explain puts the unlock first, since the lock refuses a resume and the deletion of a snapshot, even to root.
func (l leftLock) explain(failed *proxmox.TaskError) error {
	state, commands, next := "locked", []string{fmt.Sprintf("qm unlock %d", l.at.ID)}, "Then mend the cause and apply again."
	if l.paused {
		state, commands = "locked and paused", append(commands, fmt.Sprintf("qm resume %d", l.at.ID))
	}
	if l.mayBeFrozen {
		commands = append(commands, fmt.Sprintf("qm guest cmd %d fsfreeze-thaw", l.at.ID))
	}
	for _, s := range l.snapshots {
		force := fmt.Sprintf("qm delsnapshot %d %s --force", l.at.ID, s.Name)
		if s.HalfMade && l.lock == "snapshot" {
			commands = append(commands, force)
		} else if s.Incomplete && l.lock == "snapshot-delete" {
			next += " If the cause is that a disk or its snapshot no longer exists, run `" + force + "` before the apply."
		}
	}
	if l.lock == "rollback" {
		next += " Do not start the VM before a rollback has succeeded: only some of its disks may have gone back."
	}
	return problem.New(fmt.Sprintf("A failed task left VM %d %s", l.at.ID, state),
		"Proxmox kept the %s lock when %s\n\nOnly root can lift the lock. Run on %s:\n\n  %s\n\n%s",
		l.lock, failed, l.at.Host, strings.Join(commands, "\n  "), next).WithCause(ErrLockLeft)
}
