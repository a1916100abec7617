package pvesim

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

func createSnapshot(c *call) (any, error) {
	name := c.text("snapname")
	if name == "current" || strings.EqualFold(name, "pending") {
		return nil, fail("unable to use snapshot name '%s' (reserved name)", strings.ToLower(name))
	}
	v, err := c.loadVM(c.vmid())
	if err != nil {
		return nil, err
	}
	return c.vmTask("qmsnapshot", func(j *job) error {
		if err := j.withVM(v.id, func(v *vm) error { return j.prepareSnapshot(v, name, c.text("description"), c.flag("vmstate")) }); err != nil {
			return err
		}
		return j.takeSnapshot(v, name)
	})
}

func (j *job) prepareSnapshot(v *vm, name, description string, withMemory bool) error {
	switch err := v.checkLock(false); {
	case v.config.flag("template"):
		return fail("you can't take a snapshot if it's a template")
	case err != nil:
		return err
	case v.snapshots[name] != nil:
		return fail("snapshot name '%s' already used", name)
	case !j.hasFeature(v.config, "snapshot", false):
		return fail("snapshot feature is not available")
	}
	snap := v.config.hardware()
	snap["snapstate"], snap["snaptime"] = "prepare", strconv.FormatInt(time.Now().Unix(), 10)
	snap.describe(description)
	if withMemory && v.run != nil {
		ref, err := j.allocateState(v, name)
		if err != nil {
			return err
		}
		snap["vmstate"] = ref.volid()
	}
	v.snapshots[name], v.config["lock"] = snap, "snapshot"
	return nil
}

// allocateState prefers the shared storage of a disk to a local one.
func (j *job) allocateState(v *vm, name string) (volumeRef, error) {
	var shared, local string
	for _, d := range v.config.disks() {
		if ref, err := j.volumeRef(d.file()); err == nil && ref.shared() {
			shared = cmp.Or(shared, ref.id)
		} else if err == nil {
			local = cmp.Or(local, ref.id)
		}
	}
	st, err := j.findStorage(cmp.Or(v.config["vmstatestorage"], shared, local, "local"))
	if err != nil {
		return volumeRef{}, err
	}
	return j.allocate(st, allocation{
		owner: v.id, stem: fmt.Sprintf("vm-%d-state-%s", v.id, name), format: "raw", size: int64(2*v.config.memoryMiB()+500) * mib,
	})
}

// takeSnapshot runs under the config's lock only. A failure undoes what it has done, unless the worker was killed.
func (j *job) takeSnapshot(v *vm, name string) error {
	snap := v.snapshots[name]
	thaw := j.freezeForSnapshot(v, snap)
	var taken []drive
	err := j.work()
	for _, d := range snap.disks() {
		if err != nil {
			break
		}
		j.log("snapshotting 'drive-%s' (%s)", d.key, d.file())
		if err = j.snapshotVolume(d.file(), name); err == nil {
			taken = append(taken, d)
		}
	}
	if err != nil && j.killed() {
		return err
	}
	thaw()
	if err != nil {
		j.log("snapshot create failed: starting cleanup")
		return firstError(err, j.removeSnapshot(v, name, "snapshot", taken, true))
	}
	if v.config["lock"] != "snapshot" {
		return fail("missing snapshot lock")
	}
	delete(snap, "snapstate")
	delete(v.config, "lock")
	v.config["parent"] = name
	return nil
}
