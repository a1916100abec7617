// Package power serves a VM's status, and the calls that start, stop, reboot and pause it.
package power

import (
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/ha"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/boot"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/config"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

type Service struct {
	Boot   *boot.Service
	Config *config.Service
	HA     *ha.State
	VMs    *vm.Registry
}

func (s *Service) Routes() []api.Route {
	mayPower, timeout := api.OnVM("VM.PowerMgmt"), param.Set{"timeout": param.Int.Min(0)}
	skip := param.Set{"skiplock": param.Bool}
	migrating := param.Set{"migratedfrom": param.Node}
	const status = "POST " + api.VMPath + "/status/"
	return []api.Route{
		api.On("GET "+api.NodePath+"/qemu", param.Set{"full": param.Bool}, nil, s.listVMs),
		api.On("GET "+api.VMPath+"/status/current", nil, api.OnVM("VM.Audit"), s.VMs.Handler(s.currentStatus)),
		api.On(status+"start", timeout.With(skip, migrating, param.Set{"stateuri": param.String, "force-cpu": param.String}), mayPower, s.startVM),
		api.On(status+"stop", timeout.With(skip, migrating, param.Set{"keepActive": param.Bool, "overrule-shutdown": param.Bool}), mayPower, s.stopVM),
		api.On(status+"shutdown", timeout.With(skip, param.Set{"keepActive": param.Bool, "forceStop": param.Bool}), mayPower, s.shutdownVM),
		api.On(status+"reboot", timeout, mayPower, api.Finding(s.runningVM, s.rebootVM)),
		api.On(status+"reset", skip, mayPower, api.Finding(s.runningVM, s.resetVM)),
		api.On(status+"suspend", skip, mayPower, s.pauseHandler("qmpause", true)),
		api.On(status+"resume", skip, mayPower, s.pauseHandler("qmresume", false)),
	}
}

func (s *Service) startVM(c *api.Call) (any, error) {
	if err := c.RootOnlyParams("stateuri", "skiplock", "migratedfrom", "force-cpu"); err != nil {
		return nil, err
	}
	return s.ForkStart(c.Job, c.VMID(), c.Flag("skiplock")).UPID, nil
}

func (s *Service) StartTask(id int, skipLock bool) func(*task.Job) error {
	return s.VMs.LockedTask(id, func(j *task.Job, v *vm.VM) error {
		switch err := v.CheckLock(skipLock || v.Suspended()); {
		case v.Config.Flag("template"):
			return reply.Fail("you can't start a vm if it's a template")
		case v.Process != nil && v.Config["lock"] == "backup":
			v.Process.Paused = false
			return nil
		case err != nil:
			return err
		case v.Process != nil:
			return reply.Fail("VM %d already running", id)
		}
		if err := j.Work(); err != nil {
			return err
		}
		s.applyPendingQuietly(j, v)
		err := s.Boot.PowerOn(j, v)
		if err == nil && v.Suspended() {
			delete(v.Config, "lock")
		}
		return err
	})
}

func (s *Service) applyPendingQuietly(j *task.Job, v *vm.VM) {
	if err := s.Config.ApplyPending(j, v); err != nil {
		j.Log("%v", err)
	}
}

// halt stops a VM with how, unless it is stopped already.
func (s *Service) halt(j *task.Job, id int, skipLock bool, how func(*vm.VM) error) error {
	return vm.Lock(j, id, func() error {
		v, err := s.VMs.Probe(j, id)
		if err != nil || v.Process == nil {
			return err
		}
		if err := v.CheckLock(skipLock); err != nil {
			return err
		}
		if err := j.Work(); err != nil {
			return err
		}
		if err := how(v); err != nil {
			return err
		}
		s.Boot.PowerOff(v)
		s.applyPendingQuietly(j, v)
		return nil
	})
}

func (s *Service) stopVM(c *api.Call) (any, error) {
	if err := c.RootOnlyParams("skiplock", "keepActive", "migratedfrom"); err != nil {
		return nil, err
	}
	if s.HA.Manages(vm.SID(c.VMID())) {
		if c.Flag("overrule-shutdown") {
			return nil, reply.BadParam("overrule-shutdown", "Not applicable for HA resources.")
		}
		return s.HA.RequestStop(c, 0)
	}
	for _, t := range c.Runner.All {
		isShutdown := t.Kind == "qmshutdown" && t.ID == c.Text("vmid")
		if c.Flag("overrule-shutdown") && isShutdown && (c.OwnsTask(t.User) || c.May("/nodes/"+t.Host.Name, "Sys.Modify")) {
			t.Stop(task.ErrInterrupted)
		}
	}
	return c.ForkVMTask("qmstop", s.StopTask(c.VMID(), c.Flag("skiplock")))
}

func (s *Service) StopTask(id int, skipLock bool) func(*task.Job) error {
	return func(j *task.Job) error { return s.halt(j, id, skipLock, func(*vm.VM) error { return nil }) }
}

// askToShutDown holds the VM's flock for as long as the guest takes, or until the timeout.
func (s *Service) askToShutDown(j *task.Job, seconds int, force bool) func(*vm.VM) error {
	return func(v *vm.VM) error {
		if v.Process != nil && v.Process.Machine != nil {
			if err := j.WaitOutside(time.Duration(seconds)*time.Second, v.Process.Machine.Shutdown); err != nil {
				j.Log("%v", err)
			}
		}
		obeyed, err := j.WaitUntil(time.Duration(seconds)*time.Second, func() bool {
			return v.Process == nil || (v.Process.Machine == nil && v.Process.Booted && !v.Process.Paused && !s.Boot.Behaviour(v).IgnoresShutdown)
		})
		if obeyed || err != nil {
			return err
		}
		if !force {
			return reply.Fail("VM quit/powerdown failed - got timeout")
		}
		j.Log("VM still running - terminating now with SIGTERM")
		return nil
	}
}

func (s *Service) shutdownVM(c *api.Call) (any, error) {
	if err := c.RootOnlyParams("skiplock", "keepActive"); err != nil {
		return nil, err
	}
	timeout := c.NumberOr("timeout", vm.ShutdownTimeout)
	v := s.VMs.Local(c.Job, c.VMID())
	paused := v != nil && v.Process != nil && v.Process.Paused
	if paused && !c.Flag("forceStop") {
		return nil, reply.Fail("VM is paused - cannot shutdown")
	}
	if s.HA.Manages(vm.SID(c.VMID())) {
		return s.HA.RequestStop(c, timeout)
	}
	if paused {
		return c.ForkVMTask("qmshutdown", s.StopTask(v.ID, c.Flag("skiplock")))
	}
	return c.ForkVMTask("qmshutdown", s.ShutdownTask(c.VMID(), c.Flag("skiplock"), timeout, c.Flag("forceStop")))
}

// rebootVM's task ends when the VM is down. The host starts it again in a task of its own.
func (s *Service) rebootVM(c *api.Call, v *vm.VM) (any, error) {
	if v.Process.Paused {
		return nil, reply.Fail("VM is paused - cannot shutdown")
	}
	return c.ForkVMTask("qmreboot", func(j *task.Job) error {
		if err := s.halt(j, v.ID, false, s.askToShutDown(j, c.NumberOr("timeout", vm.ShutdownTimeout), false)); err != nil {
			return err
		}
		j.RunLater(0, func() { s.ForkStart(j.Runner.SystemJob(j.Host), v.ID, false) })
		return nil
	})
}

// ForkStart starts a VM as the API does: itself, or by a request to the HA manager.
func (s *Service) ForkStart(j *task.Job, id int, skipLock bool) *task.Task {
	if s.HA.Manages(vm.SID(id)) {
		return s.HA.RequestStart(j, id)
	}
	return j.Fork("qmstart", strconv.Itoa(id), s.StartTask(id, skipLock))
}

func (s *Service) ShutdownTask(id int, skipLock bool, seconds int, force bool) func(*task.Job) error {
	return func(j *task.Job) error { return s.halt(j, id, skipLock, s.askToShutDown(j, seconds, force)) }
}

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
		return c.ForkVMTask(kind, s.VMs.LockedTask(v.ID, func(_ *task.Job, v *vm.VM) error {
			// Resuming a VM that runs is done before the lock is looked at.
			if v.Process == nil || (!paused && !v.Process.Paused) {
				return nil
			}
			err := v.CheckLock(c.Flag("skiplock") || v.Config["lock"] == "backup")
			if err == nil {
				v.Process.Paused = paused
			}
			return err
		}))
	}
}

// resetVM boots the guest again and leaves pending changes pending.
func (s *Service) resetVM(c *api.Call, v *vm.VM) (any, error) {
	return c.ForkVMTask("qmreset", s.VMs.LockedTask(v.ID, func(j *task.Job, v *vm.VM) error {
		if err := v.CheckLock(c.Flag("skiplock")); err != nil || v.Process == nil {
			return err
		}
		s.Boot.PowerOff(v)
		return s.Boot.PowerOn(j, v)
	}))
}

func (s *Service) listVMs(c *api.Call) (any, error) {
	list := []reply.Object{}
	for _, id := range param.SortedKeys(s.VMs.ByID) {
		if v := s.VMs.Local(c.Job, id); v != nil && c.May(acl.VMPath(id), "VM.Audit") {
			o := vm.Status(c.Job.Cluster, v)
			if c.Flag("full") {
				v.AddLiveStatus(o)
			}
			list = append(list, o)
		}
	}
	return list, nil
}

func (s *Service) currentStatus(c *api.Call, v *vm.VM) (any, error) {
	o := vm.Status(c.Job.Cluster, v)
	v.AddLiveStatus(o)
	o["ha"] = s.HA.GuestStatus(v.SID())
	if vga := qemuconf.VGAFormat.Parse(v.Config["vga"]); len(vga) > 0 {
		o["clipboard"] = nil
		reply.SetText(o, "clipboard", vga["clipboard"])
		if strings.HasPrefix(vga["type"], "qxl") || strings.HasPrefix(vga["type"], "virtio") {
			o["spice"] = 1
		}
	}
	if v.Config.AgentEnabled() {
		o["agent"] = 1
	}
	if v.Process != nil {
		o["running-qemu"] = cluster.Releases[c.Release].QEMU
	}
	return o, nil
}
