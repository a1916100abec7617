package snapshot

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

func (s *Service) createSnapshot(c *api.Call) (any, error) {
	name := c.Text("snapname")
	if name == "current" || strings.EqualFold(name, "pending") {
		return nil, reply.Fail("unable to use snapshot name '%s' (reserved name)", strings.ToLower(name))
	}
	v, err := s.VMs.Load(c.Job, c.VMID())
	if err != nil {
		return nil, err
	}
	return c.ForkVMTask("qmsnapshot", func(j *task.Job) error {
		if err := s.VMs.WithLock(j, v.ID, func(v *vm.VM) error { return s.prepareSnapshot(j, v, name, c.Text("description"), c.Flag("vmstate")) }); err != nil {
			return err
		}
		return s.takeSnapshot(j, v, name)
	})
}

func (s *Service) prepareSnapshot(j *task.Job, v *vm.VM, name, description string, withMemory bool) error {
	switch err := v.CheckLock(false); {
	case v.Config.Flag("template"):
		return reply.Fail("you can't take a snapshot if it's a template")
	case err != nil:
		return err
	case v.Snapshots[name] != nil:
		return reply.Fail("snapshot name '%s' already used", name)
	case !s.hasFeature(v.Config, "snapshot", false):
		return reply.Fail("snapshot feature is not available")
	}
	snap := v.Config.Hardware()
	snap["snapstate"], snap["snaptime"] = "prepare", strconv.FormatInt(time.Now().Unix(), 10)
	snap.SetDescription(description)
	if withMemory && v.Process != nil {
		ref, err := s.allocateState(j, v, name)
		if err != nil {
			return err
		}
		snap["vmstate"] = ref.VolID()
	}
	v.Snapshots[name], v.Config["lock"] = snap, "snapshot"
	return nil
}

// allocateState prefers the shared storage of a disk to a local one.
func (s *Service) allocateState(j *task.Job, v *vm.VM, name string) (storage.Volume, error) {
	var shared, local string
	for _, d := range v.Config.Disks() {
		if ref, err := s.Storages.ParseVolume(d.File()); err == nil && ref.Shared() {
			shared = cmp.Or(shared, ref.ID)
		} else if err == nil {
			local = cmp.Or(local, ref.ID)
		}
	}
	st, err := s.Storages.Find(cmp.Or(v.Config["vmstatestorage"], shared, local, "local"))
	if err != nil {
		return storage.Volume{}, err
	}
	return storage.Allocate(j, st, storage.Allocation{
		Owner: v.ID, Name: fmt.Sprintf("vm-%d-state-%s", v.ID, name), Format: "raw", Size: int64(2*v.Config.MemoryMiB()+500) * conf.MiB,
	})
}

// takeSnapshot runs under the config's lock only. A failure undoes what it has done, unless the worker was killed.
func (s *Service) takeSnapshot(j *task.Job, v *vm.VM, name string) error {
	snap := v.Snapshots[name]
	thaw := s.Agent.FreezeForSnapshot(j, v, snap)
	var taken []qemuconf.Drive
	err := j.Work()
	for _, d := range snap.Disks() {
		if err != nil {
			break
		}
		j.Log("snapshotting 'drive-%s' (%s)", d.Key, d.File())
		if err = s.Storages.SnapshotVolume(j, d.File(), name); err == nil {
			taken = append(taken, d)
		}
	}
	if err != nil && j.Killed() {
		return err
	}
	thaw()
	if err != nil {
		j.Log("snapshot create failed: starting cleanup")
		return reply.FirstError(err, s.removeSnapshot(j, v, name, "snapshot", taken, true))
	}
	if v.Config["lock"] != "snapshot" {
		return reply.Fail("missing snapshot lock")
	}
	delete(snap, "snapstate")
	delete(v.Config, "lock")
	v.Config["parent"] = name
	return nil
}
