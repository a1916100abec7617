package vm

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

// Retry repeats a step that is safe to repeat while something transient is in its way: a lock, someone else's
// write, a migration or a lost reply. The VM is found and checked again before each repeat.
func (m *Machine) Retry(ctx context.Context, step func() error) error {
	return m.retry(ctx, maxLostReplies, step)
}

// RetryWhileLocked is Retry for a step that must not take effect twice, so a lost reply fails it.
func (m *Machine) RetryWhileLocked(ctx context.Context, step func() error) error {
	return m.retry(ctx, 0, step)
}

func (m *Machine) retry(ctx context.Context, lostRepliesAllowed int, step func() error) error {
	var obstacle error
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
		if !transient {
			return true, err
		}
		obstacle = err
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
