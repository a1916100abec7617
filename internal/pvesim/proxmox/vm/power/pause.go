package power

import (
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

// runningVM makes the checks of a command that goes straight to QEMU.
func (s *Service) runningVM(c *api.Call) (*vm.VM, error) {
	v, err := s.VMs.Probe(c.Job, c.VMID())
	if err = reply.FirstError(c.RootOnlyParams("skiplock"), err); err == nil && v.Process == nil {
		err = reply.Fail("VM %d not running", v.ID)
	}
	return v, err
}

func (s *Service) pauseHandler(kind string, paused bool) api.Handler {
	return func(c *api.Call) (any, error) {
		v, err := s.runningVM(c)
		if !paused && v != nil && v.Suspended() && c.RootOnlyParams("skiplock") == nil {
			return c.ForkVMTask(kind, s.StartTask(v.ID, false))
		}
		if err != nil {
			return nil, err
		}
		return c.ForkVMTask(kind, func(j *task.Job) error {
			return s.VMs.WithLock(j, v.ID, func(v *vm.VM) error {
				// Resuming a VM that runs is done before the lock is looked at.
				if v.Process == nil || (!paused && !v.Process.Paused) {
					return nil
				}
				err := v.CheckLock(c.Flag("skiplock") || v.Config["lock"] == "backup")
				if err == nil {
					v.Process.Paused = paused
				}
				return err
			})
		})
	}
}

// resetVM boots the guest again and leaves pending changes pending.
func (s *Service) resetVM(c *api.Call) (any, error) {
	v, err := s.runningVM(c)
	if err != nil {
		return nil, err
	}
	return c.ForkVMTask("qmreset", func(j *task.Job) error {
		return s.VMs.WithLock(j, v.ID, func(v *vm.VM) error {
			if err := v.CheckLock(c.Flag("skiplock")); err != nil || v.Process == nil {
				return err
			}
			s.Boot.PowerOff(v)
			return s.Boot.PowerOn(j, v)
		})
	})
}
