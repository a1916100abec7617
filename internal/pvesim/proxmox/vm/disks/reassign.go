package disks

import (
	"cmp"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/config"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// reassignment hands a disk to another VM of the same host, and renames it for its new owner.
type reassignment struct {
	*Service
	from, to *vm.VM
	drive    qemuconf.Drive
	volume   storage.Volume
	slot     string
}

func (s *Service) reassignDisk(c *api.Call) (any, error) {
	targetID := c.Number("target-vmid")
	if err := c.Require(acl.VMPath(targetID), "VM.Config.Disk"); err != nil {
		return nil, err
	}
	if targetID == c.VMID() {
		return nil, reply.BadParam("target-vmid", "must be different than source VMID to reassign disk")
	}
	early, err := s.checkReassignment(c)
	if err == nil {
		err = c.Require("/storage/"+early.volume.ID, "Datastore.AllocateSpace")
	}
	if err != nil {
		return nil, err
	}
	return c.Fork("qmmove", fmt.Sprintf("%d-%s>%d-%s", c.VMID(), early.drive.Key, targetID, early.slot), func(j *task.Job) error {
		return vm.Lock(j, c.VMID(), func() error {
			return vm.Lock(j, targetID, func() error {
				if err := j.Work(); err != nil {
					return err
				}
				r, err := s.checkReassignment(c)
				if err != nil {
					return err
				}
				return r.run(j)
			})
		})
	}).UPID, nil
}

func (s *Service) checkReassignment(c *api.Call) (r reassignment, err error) {
	key := c.Text("disk")
	r = reassignment{Service: s, from: s.VMs.ByID[c.VMID()], to: s.VMs.ByID[c.Number("target-vmid")], slot: cmp.Or(c.Text("target-disk"), key)}
	switch {
	case r.from == nil:
		return r, reply.Fail("could not find VM %d", c.VMID())
	case r.to == nil:
		return r, reply.Fail("could not find target VM %s", c.Text("target-vmid"))
	case r.from.Host != r.to.Host:
		return r, reply.Fail("Both VMs need to be on the same node (%s != %s)", r.from.Host.Name, r.to.Host.Name)
	}
	both := []*vm.VM{r.from, r.to}
	for _, v := range both {
		_, err := s.VMs.Load(c.Job, v.ID)
		if err = reply.FirstError(err, v.CheckLock(false)); err != nil {
			return r, err
		}
	}
	if r.from.Config.Flag("template") || r.to.Config.Flag("template") {
		return r, reply.Fail("Can't move disks from or to template VMs")
	}
	digests := []string{c.Text("digest"), c.Text("target-digest")}
	for i, v := range both {
		if err := conf.CheckUnmodified(digests[i], v.Digest()); err != nil {
			return r, reply.Fail("VM %d: %v", v.ID, err)
		}
	}
	r.drive = qemuconf.ParseDrive(key, r.from.Config[key])
	r.volume, _, err = s.Storages.Open(c.Job, r.drive.File())
	switch {
	case r.from.Config[key] == "":
		err = reply.Fail("Disk '%s' for VM '%d' does not exist", key, r.from.ID)
	case r.to.Config[r.slot] != "":
		err = reply.Fail("Target disk key '%s' is already in use for VM '%d'", r.slot, r.to.ID)
	case r.drive.IsCD():
		err = reply.Fail("CD drive contents can't be moved to another VM")
	case err != nil:
	case r.from.SnapshotUses(r.drive.File()):
		err = reply.Fail("Can't move disk used by a snapshot to another VM")
	case r.volume.IsBase():
		err = reply.Fail("Storage does not support moving of this disk to another VM")
	case r.from.Process != nil && qemuconf.Family(key) != "unused":
		err = reply.Fail("Cannot move disk to another VM while the source VM is running - detach first")
	}
	return r, err
}

func (r reassignment) run(j *task.Job) error {
	renamed := r.volume.NextDisk(j.Host, r.to.ID, r.volume.Format)
	renamed.Base = r.volume.Base
	r.volume.Move(j.Host, renamed, j.Host)
	if order := r.from.Config.BootOrder(); slices.Contains(order, r.drive.Key) {
		r.from.Config["boot"] = qemuconf.PrintBootOrder(slices.DeleteFunc(order, func(key string) bool { return key == r.drive.Key }))
	}
	delete(r.from.Config, r.drive.Key)
	if qemuconf.Family(r.slot) == "unused" {
		r.to.Config[r.slot] = renamed.VolID()
		return nil
	}
	r.drive.Values["file"] = renamed.VolID()
	return (&config.Update{Service: r.Config, VMID: r.to.ID, Values: qemuconf.Config{r.slot: r.drive.String()}}).Apply(j, r.to)
}
