// Package disks serves resize and move_disk.
package disks

import (
	"cmp"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/config"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/volumes"
)

// Service resizes and moves disks, and hands them to other VMs.
type Service struct {
	Config   *config.Service
	Storages *storage.Registry
	VMs      *vm.Registry
	Volumes  *volumes.Service
}

// Routes lists the operations.
func (s *Service) Routes() []api.Route {
	anyDisk := param.Enum(conf.SortedKeys(qemuconf.DriveOptions.With(qemuconf.UnusedOptions))...)
	return []api.Route{
		api.On("PUT "+api.VMPath+"/resize", param.Set{
			"disk": param.Enum(conf.SortedKeys(qemuconf.DriveOptions)...).Required(), "size": param.Match(`\+?\d+(\.\d+)?[KMGT]?`).Required(),
			"digest": param.Digest, "skiplock": param.Bool,
		}, api.OnVM("VM.Config.Disk"), s.resize),
		api.On("POST "+api.VMPath+"/move_disk", param.Set{
			"disk": anyDisk.Required(), "storage": param.StorageID, "format": qemuconf.ImageFormats, "delete": param.Bool, "digest": param.Digest,
			"bwlimit": param.Int.Min(0), "target-vmid": param.VMID, "target-disk": anyDisk, "target-digest": param.Digest,
		}, api.OnVM("VM.Config.Disk"), s.moveDisk),
	}
}

// resize finds every fault inside its task, even a missing VM.
func (s *Service) resize(c *api.Call) (any, error) {
	if err := c.RootOnlyParams("skiplock"); err != nil {
		return nil, err
	}
	return c.ForkVMTask("resize", func(j *task.Job) error {
		return s.VMs.WithLock(j, c.VMID(), func(v *vm.VM) error {
			d, err := v.Drive(c.Text("disk"))
			if err = reply.FirstError(v.CheckDigest(c.Text("digest")), v.CheckLock(c.Flag("skiplock")), err); err != nil {
				return err
			}
			return s.grow(j, v, d, c.Text("size"))
		})
	})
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
	return c.ForkVMTask("qmmove", func(j *task.Job) error {
		return s.VMs.WithLock(j, c.VMID(), func(v *vm.VM) error { return s.moveToStorage(c.InTask(j), v) })
	})
}

func (s *Service) checkMove(c *api.Call, v *vm.VM) (qemuconf.Drive, *storage.Storage, error) {
	d, err := v.Drive(c.Text("disk"))
	if err = reply.FirstError(v.CheckLock(false), conf.CheckUnmodified(c.Text("digest"), v.Digest()), err); err != nil {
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
		ref, err = storage.Allocate(c.Job, to, volumes.CloudInitAllocation(v.ID, to.Format(cmp.Or(c.Text("format"), from.Format))))
	} else {
		ref, err = storage.CopyImage(c.Job, storage.CopyRequest{
			Image: img, From: from.Path(), FromFormat: from.Format,
			To: to, Format: c.Text("format"), Owner: v.ID, KiBPerSecond: c.Number("bwlimit"),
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
		s.Volumes.MakeBase(c.Job, v, qemuconf.ParseDrive(d.Key, v.Config[d.Key]))
	}
	if !c.Flag("delete") {
		v.AddUnused(d.File())
	} else if err := storage.Free(c.Job, from); err != nil {
		c.Log("%v", err)
	}
	return nil
}
