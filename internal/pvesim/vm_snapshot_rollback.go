package pvesim

import (
	"net/url"

	"github.com/google/uuid"
)

func rollBack(c *call) (any, error) {
	if err := c.require(vmACLPath(c.vmid()), "VM.PowerMgmt"); err != nil && c.flag("start") && c.release >= 9 {
		return nil, err
	}
	name := c.text("snapname")
	return c.vmTask("qmrollback", func(j *job) error {
		var v *vm
		if err := j.withVM(c.vmid(), func(found *vm) error {
			v = found
			return j.prepareRollback(v, name)
		}); err != nil {
			return err
		}
		if err := j.finishRollback(v, name); err != nil || !c.flag("start") || v.run != nil {
			return err
		}
		// The start is a task of its own, or a request to HA, and the rollback does not wait for it.
		_, err := startVM(&call{job: j, params: url.Values{"vmid": c.params["vmid"]}})
		return err
	})
}

// prepareRollback pulls the plug, also on a VM under HA.
func (j *job) prepareRollback(v *vm, name string) error {
	if v.config.flag("template") {
		return fail("you can't rollback if vm is a template")
	}
	snap, err := v.snapshot(name)
	for _, d := range snap.disks() {
		err = firstError(err, j.checkVolumeRollback(d.file(), name))
	}
	if state := snap["snapstate"]; state != "" {
		err = firstError(err, fail("unable to rollback to incomplete snapshot (snapstate = %s)", state))
	}
	if err = firstError(err, v.checkLock(false)); err != nil {
		return err
	}
	j.powerOff(v)
	v.config["lock"] = "rollback"
	return nil
}

// finishRollback leaves the VM locked when it fails.
func (j *job) finishRollback(v *vm, name string) error {
	snap := v.snapshots[name]
	err := j.work()
	for _, d := range snap.disks() {
		if err == nil {
			err = j.rollBackVolume(d.file(), name)
		}
	}
	if err != nil {
		return err
	}
	return j.withVM(v.id, func(v *vm) error {
		if v.config["lock"] != "rollback" {
			return fail("got wrong lock")
		}
		j.restoreConfig(v, name)
		if snap["vmstate"] == "" {
			return nil
		}
		return j.powerOn(v)
	})
}

// restoreConfig keeps the description and the unused volumes, to which it adds those attached since. Pending changes are lost.
func (j *job) restoreConfig(v *vm, name string) {
	values := v.snapshots[name].hardware()
	for _, d := range v.config.drives() {
		if d.isCloudInit() && !values.attaches(d.file()) {
			j.detach(v, d)
		} else if d.isDisk() && !values.attaches(d.file()) {
			v.addUnused(d.file())
		}
	}
	for _, key := range v.config.keys("unused") {
		values[key] = v.config[key]
	}
	values.describe(v.config["description"])
	if id := values["vmgenid"]; id != "" && id != "0" {
		values["vmgenid"] = uuid.NewString()
	}
	values["parent"] = name
	v.config, v.pending, v.deletes = values, config{}, map[string]bool{}
	v.tidyUnused()
}
