package vm

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

func (m *Machine) inBackup() bool { return m.Config.Current["lock"] == "backup" }

// AwaitBackup only reads until no backup holds the VM, which may take hours.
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
