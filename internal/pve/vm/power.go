package vm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// shutdownGrace is how long a guest has to power off before it is stopped hard.
const shutdownGrace = time.Minute

// Power returns the VM's live power and HA state.
func (m *Machine) Power(ctx context.Context) (power proxmox.Power, err error) {
	err = m.Retry(ctx, func() error {
		power, err = m.API.Power(ctx, m.At)
		return err
	})
	return power, err
}

// Running tells whether the VM runs, by its host and not by the listing.
func (m *Machine) Running(ctx context.Context) (bool, error) {
	power, err := m.Power(ctx)
	return power.Running, err
}

// Start returns once the VM runs.
func (m *Machine) Start(ctx context.Context) error {
	power, err := m.Power(ctx)
	if err != nil {
		return err
	}
	if power.HA.Managed() {
		return underHA{m}.start(ctx)
	}
	return m.StartNew(ctx)
}

// StartNew is Start with one request fewer, for a VM that is unlikely to be under HA, such as a new one.
func (m *Machine) StartNew(ctx context.Context) error {
	var queued bool
	err := m.Retry(ctx, func() (err error) {
		queued, err = m.API.StartOrQueue(ctx, m.At)
		return err
	})
	if queued {
		return underHA{m}.start(ctx)
	}
	return err
}

// PowerOff shuts the guest down, stops it hard if it will not, and returns once the VM is off.
func (m *Machine) PowerOff(ctx context.Context) error {
	// A drain may have taken long enough for the VM to move, or to be another.
	if err := m.Reload(ctx); err != nil {
		return err
	}
	power, err := m.Power(ctx)
	switch {
	case err != nil:
		return err
	case power.HA.Managed():
	case !power.Running:
		return nil
	default:
		if err := m.Retry(ctx, func() error { return m.shutdown(ctx) }); err != nil {
			return err
		}
	}
	// Also after a direct shutdown, in case the VM has just been put under HA.
	return underHA{m}.stop(ctx)
}

func (m *Machine) shutdown(ctx context.Context) error {
	return m.orStop(ctx, m.API.Shutdown(ctx, m.At, shutdownGrace))
}

// orStop stops the VM hard if err shows that the guest, or someone else's pending shutdown, made a shutdown or a
// reboot fail.
func (m *Machine) orStop(ctx context.Context, err error) error {
	_, failed := errors.AsType[*proxmox.TaskError](err)
	if guestFailed := failed && !proxmox.IsNotOnHost(err) && !proxmox.Says(err, "VM is locked"); guestFailed || proxmox.Says(err, "VM is paused") {
		return m.API.Stop(ctx, m.At)
	}
	return err
}

// AgentAnswers asks the guest agent once.
func (m *Machine) AgentAnswers(ctx context.Context) bool {
	_, err := m.API.GuestInterfaces(ctx, m.At)
	return err == nil
}

// Restart ends the QEMU process that the roll names. Only a restart through Proxmox applies pending settings.
func (m *Machine) Restart(ctx context.Context, from mark.Roll) error {
	tflog.Info(ctx, "Restarting the VM", map[string]any{"vm_id": m.At.ID})
	err := m.Retry(ctx, func() error {
		power, err := m.API.Power(ctx, m.At)
		if err != nil || !from.SameProcess(m.At.Host, power) {
			return err
		}
		return m.orStop(ctx, m.API.Reboot(ctx, m.At, shutdownGrace))
	})
	if err == nil { // Under HA a stop is only a request.
		err = wait.Until(ctx, func(ctx context.Context) (bool, error) {
			power, err := m.Power(ctx)
			return !from.SameProcess(m.At.Host, power), err
		})
	}
	if err != nil {
		return fmt.Errorf("restarting VM %d: %w", m.At.ID, err)
	}
	if from.PID == 0 {
		return nil
	}
	// Proxmox starts the VM again outside the reboot task. If it does not, the caller finds the VM off and starts it.
	soon, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	_ = wait.Until(soon, m.Running)
	return nil
}
