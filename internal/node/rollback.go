package node

import (
	"context"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/pve/snapmark"
)

// awaitsRollback warns of a VM that an unfinished rollback has stopped. Started now, it would meet
// peers of another time. An error would keep the snapshot, which comes after its VMs, from finishing.
func (m *Machine) awaitsRollback(ctx context.Context) (bool, error) {
	if m.config.Next["parent"] == "" {
		return false, nil
	}
	snapshots, err := m.service.api.Snapshots(ctx, m.at)
	for _, snapshot := range snapshots {
		if mk := snapmark.Parse(snapshot.Description); mk != nil && mk.Reverting() {
			problem.Warn(ctx, problem.At("started", fmt.Sprintf("VM %d waits for the rollback to %s", m.at.ID, snapshot.Name),
				"That rollback is unfinished, and starts its VMs once all have gone back: apply the snapshot with rollback_count = %d. "+
					"To give it up, destroy the snapshot and apply again, or run on %s: qm start %d", mk.Begun, m.at.Host, m.at.ID))
			return true, nil
		}
	}
	return false, err
}
