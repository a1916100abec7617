package pvesim

func deleteSnapshot(c *call) (any, error) {
	name := c.text("snapname")
	return c.vmTask("qmdelsnapshot", func(j *job) error {
		var v *vm
		if err := j.withVM(c.vmid(), func(found *vm) error {
			v = found
			snap, err := v.snapshot(name)
			if err = firstError(err, v.checkLock(false)); err == nil {
				v.config["lock"], snap["snapstate"] = "snapshot-delete", "delete"
			}
			return err
		}); err != nil {
			return err
		}
		if err := j.work(); err != nil {
			return err
		}
		return j.removeSnapshot(v, name, "snapshot-delete", v.snapshots[name].disks(), c.flag("force"))
	})
}

// removeSnapshot leaves the VM locked when it fails. A volume that only the snapshot named becomes unused, even another's.
func (j *job) removeSnapshot(v *vm, name, lock string, disks []drive, force bool) error {
	if v.config["lock"] != lock {
		return fail("encountered invalid lock, expected '%s'", lock)
	}
	snap := v.snapshots[name]
	if ref, err := j.volumeRef(snap["vmstate"]); err == nil {
		if err := j.free(ref); err != nil && !force {
			return err
		}
		delete(snap, "vmstate")
	}
	var released []string
	for _, d := range disks {
		switch err := j.deleteVolumeSnapshot(d.file(), name); {
		case err == nil:
			released = append(released, d.file())
		case force:
			j.log("%v", err)
		default:
			return err
		}
		delete(snap, d.key)
	}
	delete(v.snapshots, name)
	v.config.skipParent(name, snap["parent"])
	for _, other := range v.snapshots {
		other.skipParent(name, snap["parent"])
	}
	delete(v.config, "lock")
	for _, volid := range released {
		v.addUnused(volid)
	}
	v.tidyUnused()
	return nil
}

func (c config) skipParent(parent, grandparent string) {
	if c["parent"] != parent {
		return
	}
	if c["parent"] = grandparent; grandparent == "" {
		delete(c, "parent")
	}
}
