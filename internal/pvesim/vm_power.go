package pvesim

import (
	"time"

	"terraform-provider-pve/internal/pvesim/param"
)

const shutdownTimeout = 60

func powerRoutes() []route {
	power, timeout := onVM("VM.PowerMgmt"), param.Set{"timeout": param.Int.Min(0)}
	skip := param.Set{"skiplock": param.Bool}
	migrating := param.Set{"migratedfrom": param.Node}
	const status = "POST " + vmPath + "/status/"
	return []route{
		{status + "start", timeout.With(skip, migrating, param.Set{"stateuri": param.String, "force-cpu": param.String}), power, startVM},
		{status + "stop", timeout.With(skip, migrating, param.Set{"keepActive": param.Bool, "overrule-shutdown": param.Bool}), power, stopVM},
		{status + "shutdown", timeout.With(skip, param.Set{"keepActive": param.Bool, "forceStop": param.Bool}), power, shutdownVM},
		{status + "reboot", timeout, power, rebootVM},
		{status + "reset", skip, power, resetVM},
		{status + "suspend", skip, power, pausing("qmpause", true)},
		{status + "resume", skip, power, pausing("qmresume", false)},
	}
}

func startVM(c *call) (any, error) {
	if err := c.rootOnly("stateuri", "skiplock", "migratedfrom", "force-cpu"); err != nil {
		return nil, err
	}
	return c.forkStart(c.vmid(), c.flag("skiplock")).upid, nil
}

// starting is the body of a start task.
func starting(id int, skipLock bool) func(*job) error {
	return func(j *job) error {
		return j.withVM(id, func(v *vm) error {
			switch err := v.checkLock(skipLock || v.suspended()); {
			case v.config.flag("template"):
				return fail("you can't start a vm if it's a template")
			case v.run != nil && v.config["lock"] == "backup":
				v.run.paused = false
				return nil
			case err != nil:
				return err
			case v.run != nil:
				return fail("VM %d already running", id)
			}
			if err := j.work(); err != nil {
				return err
			}
			j.applyPendingQuietly(v)
			err := j.powerOn(v)
			if err == nil && v.suspended() {
				delete(v.config, "lock")
			}
			return err
		})
	}
}

func (j *job) applyPendingQuietly(v *vm) {
	if err := j.applyPending(v); err != nil {
		j.log("%v", err)
	}
}

// halt stops a VM with how, unless it is stopped already.
func (j *job) halt(id int, skipLock bool, how func(*vm) error) error {
	return j.lockVM(id, func() error {
		v, err := j.probeVM(id)
		if err != nil || v.run == nil {
			return err
		}
		if err := v.checkLock(skipLock); err != nil {
			return err
		}
		if err := j.work(); err != nil {
			return err
		}
		if err := how(v); err != nil {
			return err
		}
		j.powerOff(v)
		j.applyPendingQuietly(v)
		return nil
	})
}

func stopVM(c *call) (any, error) {
	if err := c.rootOnly("skiplock", "keepActive", "migratedfrom"); err != nil {
		return nil, err
	}
	if c.ha.manages(vmSID(c.vmid())) {
		if c.flag("overrule-shutdown") {
			return nil, badParam("overrule-shutdown", "Not applicable for HA resources.")
		}
		return c.requestHAStop(0)
	}
	for _, t := range c.tasks {
		if c.flag("overrule-shutdown") && t.kind == "qmshutdown" && t.id == c.text("vmid") && (c.ownsTask(t.user) || c.may("/nodes/"+t.host.Name, "Sys.Modify")) {
			t.stop(errInterrupted)
		}
	}
	return c.vmTask("qmstop", stopping(c.vmid(), c.flag("skiplock")))
}

// stopping is the body of a stop task.
func stopping(id int, skipLock bool) func(*job) error {
	return func(j *job) error { return j.halt(id, skipLock, func(*vm) error { return nil }) }
}

// askToShutDown holds the VM's flock for as long as the guest takes, or until the timeout.
func (j *job) askToShutDown(seconds int, force bool) func(*vm) error {
	return func(v *vm) error {
		if v.run != nil && v.run.machine != nil {
			if err := j.outside(time.Duration(seconds)*time.Second, v.run.machine.Shutdown); err != nil {
				j.log("%v", err)
			}
		}
		obeyed, err := j.until(time.Duration(seconds)*time.Second, func() bool {
			return v.run == nil || (v.run.machine == nil && v.run.booted && !v.run.paused && !j.behaviour(v).IgnoresShutdown)
		})
		if obeyed || err != nil {
			return err
		}
		if !force {
			return fail("VM quit/powerdown failed - got timeout")
		}
		j.log("VM still running - terminating now with SIGTERM")
		return nil
	}
}

func shutdownVM(c *call) (any, error) {
	if err := c.rootOnly("skiplock", "keepActive"); err != nil {
		return nil, err
	}
	timeout := c.numberOr("timeout", shutdownTimeout)
	v := c.localVM(c.vmid())
	paused := v != nil && v.run != nil && v.run.paused
	if paused && !c.flag("forceStop") {
		return nil, fail("VM is paused - cannot shutdown")
	}
	if c.ha.manages(vmSID(c.vmid())) {
		return c.requestHAStop(timeout)
	}
	if paused {
		return c.vmTask("qmshutdown", stopping(v.id, c.flag("skiplock")))
	}
	return c.vmTask("qmshutdown", func(j *job) error {
		return j.halt(c.vmid(), c.flag("skiplock"), j.askToShutDown(timeout, c.flag("forceStop")))
	})
}

// rebootVM's task ends when the VM is down. The host starts it again in a task of its own.
func rebootVM(c *call) (any, error) {
	v, err := c.probeVM(c.vmid())
	if err != nil {
		return nil, err
	}
	if v.run == nil {
		return nil, fail("VM %d not running", v.id)
	}
	if v.run.paused {
		return nil, fail("VM is paused - cannot shutdown")
	}
	return c.vmTask("qmreboot", func(j *job) error {
		if err := j.halt(v.id, false, j.askToShutDown(c.numberOr("timeout", shutdownTimeout), false)); err != nil {
			return err
		}
		j.later(0, func() { j.systemJob(j.host).forkStart(v.id, false) })
		return nil
	})
}
