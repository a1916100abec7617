package vm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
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

// underHA is a VM whose starts, stops and moves Proxmox leaves to its HA manager.
type underHA struct{ *Machine }

// haRequestLifetime is three rounds of the HA manager, which drops a request that it cannot act on at once.
const haRequestLifetime = 30 * time.Second

// watchPower polls the VM, wherever HA takes it, until done says so.
func (m *Machine) watchPower(ctx context.Context, done func(proxmox.Power) (bool, error)) error {
	var last proxmox.VMHAState
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		power, err := m.Power(ctx)
		if err != nil {
			return false, err
		}
		last = power.HA
		return done(power)
	})
	if err != nil && ctx.Err() != nil && last.Managed() {
		return fmt.Errorf("%w, while HA had VM %d in the state %s (see `ha-manager status`)", err, m.At.ID, last)
	}
	return err
}

// haRequest is one thing to ask of HA, and when that was last done.
type haRequest struct {
	machine *Machine
	send    func() error
	sent    time.Time
}

// repeat sends the request unless it may still be in the queue.
func (r *haRequest) repeat(ctx context.Context) error {
	m := r.machine
	if time.Since(r.sent) < haRequestLifetime {
		return nil
	}
	if err := m.Reload(ctx); err != nil {
		return err
	}
	// HA takes a lock, such as a backup's, for a failure of the VM.
	if m.Config.Current["lock"] != "suspended" {
		if err := m.AwaitUnlocked(ctx); err != nil {
			return err
		}
	}
	r.sent = time.Now()
	return m.Retry(ctx, r.send)
}

// stop returns once the VM is off and HA will leave it off. HA would restart a VM that was stopped directly.
func (m underHA) stop(ctx context.Context) error {
	stop := haRequest{machine: m.Machine, send: func() error { return m.shutdown(ctx) }}
	began := time.Now()
	return m.watchPower(ctx, func(power proxmox.Power) (bool, error) {
		switch {
		case !power.Running && (!power.HA.Managed() || power.HA == proxmox.VMHAError):
			return true, nil
		case !power.Running && power.HA == proxmox.VMHAStopped:
			// HA drops a stop for a VM in this state, so a start that is queued has to happen first.
			queued, sure, err := m.API.HAStartQueued(ctx, m.At)
			return !queued || !sure && time.Since(began) > haRequestLifetime, err
		case power.HA == proxmox.VMHAError:
			return false, m.clearHAError(ctx)
		case power.HA == proxmox.VMHAStarted, !power.HA.Managed():
			return false, stop.repeat(ctx)
		}
		return false, nil
	})
}

// start returns once the VM runs, on whichever host HA chose.
func (m underHA) start(ctx context.Context) error {
	start := haRequest{machine: m.Machine, send: func() error { return m.API.Start(ctx, m.At) }}
	err := m.watchPower(ctx, func(power proxmox.Power) (bool, error) {
		switch leaving := power.HA == proxmox.VMHAStopping || power.HA == proxmox.VMHAStopped; {
		case power.Running && !leaving:
			return true, nil
		case power.HA == proxmox.VMHAError && start.sent.IsZero():
			return false, m.clearHAError(ctx)
		case power.HA == proxmox.VMHAError:
			return false, problem.New(fmt.Sprintf("HA could not start VM %d", m.At.ID),
				"It gave up, last on %s. The VM's failed start tasks say why. Mend that and apply again.", m.At.Host)
		}
		return false, start.repeat(ctx)
	})
	if err != nil {
		return err
	}
	return m.Reload(ctx)
}

// SteadyPower waits out a move that HA has begun, after which the VM has another host and process.
func (m *Machine) SteadyPower(ctx context.Context) (steady proxmox.Power, err error) {
	err = m.watchPower(ctx, func(power proxmox.Power) (bool, error) {
		steady = power
		return !power.HA.Moving(), nil
	})
	return steady, err
}

// migrate waits for the VM to arrive. HA tells nobody when it drops or fails a move.
func (m underHA) migrate(ctx context.Context, host string) error {
	if err := m.stop(ctx); err != nil {
		return err
	}
	refused := func(cause string) error {
		return problem.New(fmt.Sprintf("HA did not move VM %d to %s", m.At.ID, host),
			"%s A rule may forbid that host, and HA cannot change a disk's storage on the way. Run `ha-manager remove vm:%d`, apply again, and add it back.", cause, m.At.ID)
	}
	if err := m.Retry(ctx, func() error { return m.API.Migrate(ctx, m.At, host, "") }); err != nil {
		return refused(err.Error() + ".")
	}
	asked, begun := time.Now(), false
	err := m.watchPower(ctx, func(power proxmox.Power) (bool, error) {
		switch {
		case power.HA.Moving():
			begun = true
		case m.At.Host == host:
			return true, nil
		case begun || time.Since(asked) > 2*haRequestLifetime:
			return false, refused("It is on " + m.At.Host + ".")
		}
		return false, nil
	})
	if err != nil {
		return err
	}
	return m.Reload(ctx)
}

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

// CheckStoppable fails if HA would refuse PowerOff. It is for before a node is drained.
func (m *Machine) CheckStoppable(ctx context.Context) error {
	return IgnoreGone(underHA{m}.checkControllable(ctx, false))
}

// CheckRestartable is CheckStoppable for a VM that is to run afterwards.
func (m *Machine) CheckRestartable(ctx context.Context) error {
	return underHA{m}.checkControllable(ctx, true)
}

// checkControllable refuses a VM that HA has frozen, or whose HA error state is in the way and may not be cleared
// with these credentials.
func (m underHA) checkControllable(ctx context.Context, willStart bool) error {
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
