package node

import (
	"context"
	"errors"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
)

// shutdownGrace is how long a guest has to power off before it is stopped hard.
const shutdownGrace = time.Minute

func (m *Machine) power(ctx context.Context) (power proxmox.Power, err error) {
	err = m.try(ctx, func() error {
		power, err = m.service.api.Power(ctx, m.at)
		return err
	})
	return power, err
}

// Running asks the VM's host.
func (m *Machine) Running(ctx context.Context) (bool, error) {
	power, err := m.power(ctx)
	return power.Running, err
}

// start returns once the VM runs.
func (m *Machine) start(ctx context.Context) error {
	power, err := m.power(ctx)
	if err != nil {
		return err
	}
	if power.HA.Managed() {
		return m.startUnderHA(ctx)
	}
	return m.startUnasked(ctx)
}

// startUnasked saves a request for a VM that is unlikely to be under HA, such as a new one.
func (m *Machine) startUnasked(ctx context.Context) error {
	var underHA bool
	err := m.try(ctx, func() (err error) {
		underHA, err = m.service.api.StartOrQueue(ctx, m.at)
		return err
	})
	if underHA {
		return m.startUnderHA(ctx)
	}
	return err
}

// PowerOff shuts the guest down, stops it hard if it will not, and returns once the VM is off.
func (m *Machine) PowerOff(ctx context.Context) error {
	// A drain may have taken long enough for the VM to move, or to be another.
	if err := m.reload(ctx); err != nil {
		return err
	}
	power, err := m.power(ctx)
	switch {
	case err != nil:
		return err
	case power.HA.Managed():
	case !power.Running:
		return nil
	default:
		if err := m.try(ctx, func() error { return m.shutdown(ctx) }); err != nil {
			return err
		}
	}
	// Also after a direct shutdown, in case the VM has just been put under HA.
	return m.stopUnderHA(ctx)
}

func (m *Machine) shutdown(ctx context.Context) error {
	return m.orStop(ctx, m.service.api.Shutdown(ctx, m.at, shutdownGrace))
}

// orStop cuts the power when the guest, or someone's waiting shutdown, has made a task fail.
func (m *Machine) orStop(ctx context.Context, err error) error {
	_, failed := errors.AsType[*proxmox.TaskError](err)
	if failed && !proxmox.IsNotOnHost(err) && !proxmox.Says(err, "VM is locked") || proxmox.Says(err, "VM is paused") {
		return m.service.api.Stop(ctx, m.at)
	}
	return err
}
