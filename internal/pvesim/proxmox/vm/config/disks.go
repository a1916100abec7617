package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

func (s *Service) diskRoutes() []api.Route {
	anyDisk := param.Enum(param.SortedKeys(qemuconf.DriveOptions.With(qemuconf.UnusedOptions))...)
	return []api.Route{
		api.On("PUT "+api.VMPath+"/resize", param.Set{
			"disk": param.Enum(param.SortedKeys(qemuconf.DriveOptions)...).Required(), "size": param.Match(`\+?\d+(\.\d+)?[KMGT]?`).Required(),
			"digest": param.GivenDigest, "skiplock": param.Bool,
		}, api.OnVM("VM.Config.Disk"), s.resize),
		api.On("POST "+api.VMPath+"/move_disk", param.Set{
			"disk": anyDisk.Required(), "storage": param.StorageID, "format": qemuconf.ImageFormats, "delete": param.Bool, "digest": param.GivenDigest,
			"bwlimit": param.Int.Min(0), "target-vmid": param.VMID, "target-disk": anyDisk, "target-digest": param.GivenDigest,
		}, api.OnVM("VM.Config.Disk"), s.moveDisk),
	}
}

// resize finds every fault inside its task, even a missing VM.
func (s *Service) resize(c *api.Call) (any, error) {
	if err := c.RootOnlyParams("skiplock"); err != nil {
		return nil, err
	}
	return c.ForkVMTask("resize", s.VMs.LockedTask(c.VMID(), func(j *task.Job, v *vm.VM) error {
		d, err := v.Drive(c.Text("disk"))
		if err = reply.FirstError(v.CheckDigest(c.Text("digest")), v.CheckLock(c.Flag("skiplock")), err); err != nil {
			return err
		}
		return s.grow(j, v, d, c.Text("size"))
	}))
}

func (s *Service) grow(j *task.Job, v *vm.VM, d qemuconf.Drive, wanted string) error {
	if !d.IsDisk() {
		return reply.Fail("you can't resize a cdrom")
	}
	ref, img, err := s.Storages.Open(j, d.File())
	if err != nil {
		return err
	}
	size := param.ParseSize(wanted)
	if strings.HasPrefix(wanted, "+") {
		size += img.Size
	}
	switch err := j.Require("/storage/"+ref.ID, "Datastore.AllocateSpace"); {
	case err != nil || size == img.Size:
		return err
	case size < img.Size:
		return reply.Fail("shrinking disks is not supported")
	case ref.IsBase() && ref.FileBased:
		option := ""
		if j.Release >= 9 && ref.Format == "qcow2" {
			option = " '--preallocation=metadata'"
		}
		return reply.Fail("command '/usr/bin/qemu-img resize%s -f %s %s %d' failed: exit code 1", option, ref.Format, ref.Path(), size)
	case ref.Thick && size-img.Size > ref.Capacity-ref.Storage.Used(j.Host):
		return reply.Fail("error resizing volume '%s': Insufficient free space", ref.Path())
	}
	if err := j.Work(); err != nil {
		return err
	}
	if ref.Kind == "rbd" && ref.IsBase() {
		img.LinkSize = cmp.Or(img.LinkSize, img.Size)
	}
	img.Size = ref.Round(size)
	v.Config[d.Key] = d.WithVolume(ref.VolID(), size).String()
	return nil
}

func (s *Service) moveDisk(c *api.Call) (any, error) {
	switch {
	case c.Has("storage") == c.Has("target-vmid"):
		problem := "both 'storage' and 'target-vmid' missing, either needs to be set"
		if c.Has("storage") {
			problem = "either set 'storage' or 'target-vmid', but not both"
		}
		return nil, reply.BadParams(map[string]string{"storage": problem, "target-vmid": problem})
	case c.Has("target-vmid"):
		return s.reassignDisk(c)
	}
	v, err := s.VMs.Load(c.Job, c.VMID())
	if err = reply.FirstError(c.Require("/storage/"+c.Text("storage"), "Datastore.AllocateSpace"), err); err != nil {
		return nil, err
	}
	if _, _, err := s.checkMove(c, v); err != nil {
		return nil, err
	}
	return c.ForkVMTask("qmmove", s.VMs.LockedTask(c.VMID(), func(j *task.Job, v *vm.VM) error { return s.moveToStorage(c.InTask(j), v) }))
}

func (s *Service) checkMove(c *api.Call, v *vm.VM) (qemuconf.Drive, *storage.Storage, error) {
	d, err := v.Drive(c.Text("disk"))
	if err = reply.FirstError(v.CheckLock(false), param.CheckUnmodified(c.Text("digest"), v.Digest()), err); err != nil {
		return d, nil, err
	}
	switch ref, err := s.Storages.ParseVolume(d.File()); {
	case d.IsCD():
		return d, nil, reply.Fail("you can't move a cdrom")
	case err != nil:
		return d, nil, err
	case ref.ID == c.Text("storage") && cmp.Or(c.Text("format"), ref.Format) == ref.Format:
		return d, nil, reply.Fail("you can't move to the same storage with same format")
	case c.Flag("delete") && v.SnapshotUses(d.File()):
		return d, nil, reply.Fail("you can't move a disk with snapshots and delete the source")
	}
	to, err := s.Storages.FindForImages(c.Text("storage"), c.Host)
	return d, to, err
}

func (s *Service) moveToStorage(c *api.Call, v *vm.VM) error {
	d, to, err := s.checkMove(c, v)
	if err != nil {
		return err
	}
	from, img, err := s.Storages.Open(c.Job, d.File())
	if err != nil {
		return err
	}
	var made storage.NewVolumes
	var ref storage.Volume
	if d.IsCloudInit() {
		ref, err = storage.Allocate(c.Job, to, vm.CloudInitAllocation(v.ID, to.Format(cmp.Or(c.Text("format"), from.Format))))
	} else {
		ref, err = storage.CopyImage(c.Job, storage.CopyRequest{
			Image: img, From: from.Path(), FromFormat: from.Format,
			To: to, Format: d.CopyFormat(c.Release, c.Text("format")), Owner: v.ID, KiBPerSecond: c.Number("bwlimit"),
		}, &made)
	}
	if err != nil {
		made.Discard(c.Host)
		return reply.Fail("storage migration failed: %v", err)
	}
	if moved := ref.Image(c.Host); moved != nil {
		moved.OS = img.OS
	}
	if v.Config[d.Key] = d.WithVolume(ref.VolID(), to.Round(img.Size)).String(); v.Config.Flag("template") {
		s.VMs.MakeBase(c.Job, v, qemuconf.ParseDrive(d.Key, v.Config[d.Key]))
	}
	if !c.Flag("delete") {
		v.AddUnused(d.File())
	} else if err := storage.Free(c.Job, from); err != nil {
		c.Log("%v", err)
	}
	return nil
}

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
		if err := param.CheckUnmodified(digests[i], v.Digest()); err != nil {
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
	return (&update{Service: r.Service, VMID: r.to.ID, Values: qemuconf.Config{r.slot: r.drive.String()}}).apply(j, r.to)
}
