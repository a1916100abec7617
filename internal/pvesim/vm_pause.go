package pvesim

// runningVM makes the checks of a command that goes straight to QEMU.
func (c *call) runningVM() (*vm, error) {
	v, err := c.probeVM(c.vmid())
	if err = firstError(c.rootOnly("skiplock"), err); err == nil && v.run == nil {
		err = fail("VM %d not running", v.id)
	}
	return v, err
}

func pausing(kind string, paused bool) func(*call) (any, error) {
	return func(c *call) (any, error) {
		v, err := c.runningVM()
		if !paused && v != nil && v.suspended() && c.rootOnly("skiplock") == nil {
			return c.vmTask(kind, starting(v.id, false))
		}
		if err != nil {
			return nil, err
		}
		return c.vmTask(kind, func(j *job) error {
			return j.withVM(v.id, func(v *vm) error {
				// Resuming a VM that runs is done before the lock is looked at.
				if v.run == nil || (!paused && !v.run.paused) {
					return nil
				}
				err := v.checkLock(c.flag("skiplock") || v.config["lock"] == "backup")
				if err == nil {
					v.run.paused = paused
				}
				return err
			})
		})
	}
}

// resetVM boots the guest again and leaves pending changes pending.
func resetVM(c *call) (any, error) {
	v, err := c.runningVM()
	if err != nil {
		return nil, err
	}
	return c.vmTask("qmreset", func(j *job) error {
		return j.withVM(v.id, func(v *vm) error {
			if err := v.checkLock(c.flag("skiplock")); err != nil || v.run == nil {
				return err
			}
			j.powerOff(v)
			return j.powerOn(v)
		})
	})
}
