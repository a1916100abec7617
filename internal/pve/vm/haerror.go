package vm

import (
	"context"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// clearHAError disables the VM's HA entry, which stops the VM. The next start enables it again.
func (m underHA) clearHAError(ctx context.Context) error {
	err := m.Retry(ctx, func() error { return m.API.DisableVMHA(ctx, m.At.ID) })
	if proxmox.IsForbidden(err) {
		return m.stuckInHAError()
	} else if err != nil {
		return fmt.Errorf("clearing the HA error of VM %d: %w", m.At.ID, err)
	}
	problem.Warn(ctx, problem.New(fmt.Sprintf("The HA error of VM %d was cleared", m.At.ID),
		"HA had given up on it, and would neither start nor stop it. Its earlier failed tasks say why."))
	return m.watchPower(ctx, func(power proxmox.Power) (bool, error) { return power.HA != proxmox.VMHAError, nil })
}

// CheckStoppable tells, before a node is drained, whether HA would refuse PowerOff.
func (m *Machine) CheckStoppable(ctx context.Context) error {
	return IgnoreGone(underHA{m}.checkHAObeys(ctx, false))
}

// CheckRestartable is CheckStoppable for a VM that is to run afterwards.
func (m *Machine) CheckRestartable(ctx context.Context) error {
	return underHA{m}.checkHAObeys(ctx, true)
}

// checkHAObeys refuses a frozen VM, and an error state that is in the way and that the credentials may not clear.
func (m underHA) checkHAObeys(ctx context.Context, willStart bool) error {
	power, err := m.Power(ctx)
	// Proxmox would still reboot it, but leaves the start after that to HA.
	if power.HA == proxmox.VMHAFrozen {
		return problem.New(fmt.Sprintf("HA has frozen VM %d", m.At.ID),
			"It would neither stop the VM nor start it again, so the VM was left as it is. If `ha-manager status` shows HA as disarmed, "+
				"run again after `ha-manager crm-command arm-ha`. Otherwise pve-ha-lrm on %s is restarting or stopped: run again once it is active.", m.At.Host)
	}
	if err != nil || power.HA != proxmox.VMHAError || !power.Running && !willStart {
		return err
	}
	held, err := m.API.Permissions(ctx, "/")
	if err == nil && !held["/"].Has("Sys.Console") {
		return m.stuckInHAError()
	}
	return err
}

func (m underHA) stuckInHAError() error {
	return problem.New(fmt.Sprintf("VM %d is in HA's error state", m.At.ID),
		"HA neither starts nor stops it, and clearing that takes Sys.Console on /. Grant it, or run `ha-manager set vm:%d --state disabled`, "+
			"which stops the VM without a drain. Then run again.", m.At.ID)
}
