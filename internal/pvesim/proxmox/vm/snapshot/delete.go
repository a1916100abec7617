package snapshot

import (
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

func (s *Service) deleteSnapshot(c *api.Call) (any, error) {
	name := c.Text("snapname")
	return c.ForkVMTask("qmdelsnapshot", func(j *task.Job) error {
		var v *vm.VM
		if err := s.VMs.WithLock(j, c.VMID(), func(found *vm.VM) error {
			v = found
			snap, err := v.Snapshot(name)
			if err = reply.FirstError(err, v.CheckLock(false)); err == nil {
				v.Config["lock"], snap["snapstate"] = "snapshot-delete", "delete"
			}
			return err
		}); err != nil {
			return err
		}
		if err := j.Work(); err != nil {
			return err
		}
		return s.removeSnapshot(j, v, name, "snapshot-delete", v.Snapshots[name].Disks(), c.Flag("force"))
	})
}

// removeSnapshot leaves the VM locked when it fails. A volume that only the snapshot named becomes unused, even another's.
func (s *Service) removeSnapshot(j *task.Job, v *vm.VM, name, lock string, disks []qemuconf.Drive, force bool) error {
	if v.Config["lock"] != lock {
		return reply.Fail("encountered invalid lock, expected '%s'", lock)
	}
	snap := v.Snapshots[name]
	if ref, err := s.Storages.ParseVolume(snap["vmstate"]); err == nil {
		if err := storage.Free(j, ref); err != nil && !force {
			return err
		}
		delete(snap, "vmstate")
	}
	var released []string
	for _, d := range disks {
		switch err := s.Storages.DeleteVolumeSnapshot(j, d.File(), name); {
		case err == nil:
			released = append(released, d.File())
		case force:
			j.Log("%v", err)
		default:
			return err
		}
		delete(snap, d.Key)
	}
	delete(v.Snapshots, name)
	v.Config.SkipParent(name, snap["parent"])
	for _, other := range v.Snapshots {
		other.SkipParent(name, snap["parent"])
	}
	delete(v.Config, "lock")
	for _, volid := range released {
		v.AddUnused(volid)
	}
	v.ForgetReattached()
	return nil
}
