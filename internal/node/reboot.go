package node

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/wait"
)

func (r rolling) reboot(ctx context.Context) error {
	m := r.machine
	wasDown := m.roll().Down
	down, err := r.depart(ctx, reboot)
	if err == nil {
		err = r.turn.MoveEtcdLeader(ctx)
	}
	if err == nil {
		err = m.remark(ctx, func(mk *mark) { mk.Roll = down })
	}
	if err != nil {
		return r.unlessDown(ctx, wasDown, err)
	}
	return m.restart(ctx, down)
}

// restart ends a run through Proxmox, which alone applies what is pending.
func (m *Machine) restart(ctx context.Context, from rollMark) error {
	tflog.Info(ctx, "Restarting the VM", map[string]any{"vm_id": m.at.ID})
	err := m.try(ctx, func() error {
		power, err := m.service.api.Power(ctx, m.at)
		if err != nil || !from.sameRun(m, power) {
			return err
		}
		return m.orStop(ctx, m.service.api.Reboot(ctx, m.at, shutdownGrace))
	})
	if err == nil { // Under HA a stop is only a request.
		err = wait.Until(ctx, func(ctx context.Context) (bool, error) {
			power, err := m.power(ctx)
			return !from.sameRun(m, power), err
		})
	}
	if err != nil {
		return fmt.Errorf("restarting VM %d: %w", m.at.ID, err)
	}
	if from.PID == 0 {
		return nil
	}
	// Proxmox starts it again apart from the task. If that does not happen, advanceRoll does.
	soon, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	_ = wait.Until(soon, m.Running)
	return nil
}
