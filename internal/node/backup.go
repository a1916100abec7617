package node

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

func (m *Machine) inBackup() bool { return m.config.Current["lock"] == "backup" }

// awaitBackup only reads until no backup holds the VM, which may take hours.
func (m *Machine) awaitBackup(ctx context.Context) error {
	if !m.inBackup() {
		return nil
	}
	tflog.Info(ctx, "Waiting for a backup to end", map[string]any{"vm_id": m.at.ID})
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		err := m.reload(ctx)
		return !m.inBackup(), err
	})
	if err != nil && ctx.Err() != nil {
		return problem.New(fmt.Sprintf("A backup holds VM %d", m.at.ID),
			"Waiting for it to end: %w. Apply again when it has. If no backup is running, run `qm unlock %d` on %s.", context.Cause(ctx), m.at.ID, m.at.Host)
	}
	return err
}
