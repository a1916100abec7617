package pvesim

import (
	"cmp"
	"fmt"
	"slices"
)

// reassignment hands a disk to another VM of the same host, and renames it for its new owner.
type reassignment struct {
	from, to *vm
	drive    drive
	volume   volumeRef
	slot     string
}

func reassignDisk(c *call) (any, error) {
	targetID := c.number("target-vmid")
	if err := c.require(vmACLPath(targetID), "VM.Config.Disk"); err != nil {
		return nil, err
	}
	if targetID == c.vmid() {
		return nil, badParam("target-vmid", "must be different than source VMID to reassign disk")
	}
	early, err := c.checkReassignment()
	if err == nil {
		err = c.require("/storage/"+early.volume.id, "Datastore.AllocateSpace")
	}
	if err != nil {
		return nil, err
	}
	return c.fork("qmmove", fmt.Sprintf("%d-%s>%d-%s", c.vmid(), early.drive.key, targetID, early.slot), func(j *job) error {
		return j.lockVM(c.vmid(), func() error {
			return j.lockVM(targetID, func() error {
				if err := j.work(); err != nil {
					return err
				}
				r, err := c.checkReassignment()
				if err != nil {
					return err
				}
				return r.run(j)
			})
		})
	}).upid, nil
}

func (c *call) checkReassignment() (r reassignment, err error) {
	key := c.text("disk")
	r = reassignment{from: c.vms[c.vmid()], to: c.vms[c.number("target-vmid")], slot: cmp.Or(c.text("target-disk"), key)}
	switch {
	case r.from == nil:
		return r, fail("could not find VM %d", c.vmid())
	case r.to == nil:
		return r, fail("could not find target VM %s", c.text("target-vmid"))
	case r.from.host != r.to.host:
		return r, fail("Both VMs need to be on the same node (%s != %s)", r.from.host.Name, r.to.host.Name)
	}
	both := []*vm{r.from, r.to}
	for _, v := range both {
		_, err := c.loadVM(v.id)
		if err = firstError(err, v.checkLock(false)); err != nil {
			return r, err
		}
	}
	if r.from.config.flag("template") || r.to.config.flag("template") {
		return r, fail("Can't move disks from or to template VMs")
	}
	digests := []string{c.text("digest"), c.text("target-digest")}
	for i, v := range both {
		if err := checkUnmodified(digests[i], v.digest()); err != nil {
			return r, fail("VM %d: %v", v.id, err)
		}
	}
	r.drive = parseDrive(key, r.from.config[key])
	r.volume, _, err = c.open(r.drive.file())
	switch {
	case r.from.config[key] == "":
		err = fail("Disk '%s' for VM '%d' does not exist", key, r.from.id)
	case r.to.config[r.slot] != "":
		err = fail("Target disk key '%s' is already in use for VM '%d'", r.slot, r.to.id)
	case r.drive.isCD():
		err = fail("CD drive contents can't be moved to another VM")
	case err != nil:
	case r.from.snapshotUses(r.drive.file()):
		err = fail("Can't move disk used by a snapshot to another VM")
	case r.volume.isBase():
		err = fail("Storage does not support moving of this disk to another VM")
	case r.from.run != nil && family(key) != "unused":
		err = fail("Cannot move disk to another VM while the source VM is running - detach first")
	}
	return r, err
}

func (r reassignment) run(j *job) error {
	renamed := r.volume.nextDisk(j.host, r.to.id, r.volume.format)
	renamed.base = r.volume.base
	r.volume.move(j.host, renamed, j.host)
	if order := r.from.config.bootOrder(); slices.Contains(order, r.drive.key) {
		r.from.config["boot"] = printBootOrder(slices.DeleteFunc(order, func(key string) bool { return key == r.drive.key }))
	}
	delete(r.from.config, r.drive.key)
	if family(r.slot) == "unused" {
		r.to.config[r.slot] = renamed.volid()
		return nil
	}
	r.drive.values["file"] = renamed.volid()
	return (&update{vmid: r.to.id, values: config{r.slot: r.drive.String()}}).apply(j, r.to)
}
