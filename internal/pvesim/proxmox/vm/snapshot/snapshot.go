// Package snapshot serves the snapshots of VMs.
package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/boot"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/power"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

type Service struct {
	Boot     *boot.Service
	Power    *power.Service
	Storages *storage.Registry
	VMs      *vm.Registry
}

func (s *Service) Routes() []api.Route {
	const list, one = api.VMPath + "/snapshot", api.VMPath + "/snapshot/{snapname}"
	manage := api.OnVM("VM.Snapshot")
	return []api.Route{
		api.On("GET "+list, nil, api.OnVM("VM.Audit"), s.VMs.Handler(listSnapshots)),
		api.On("POST "+list, param.Set{"snapname": qemuconf.SnapshotName.Required(), "vmstate": param.Bool, "description": param.String}, manage, s.createSnapshot),
		api.On("DELETE "+one, param.Set{"force": param.Bool}, manage, s.deleteSnapshot),
		api.On("GET "+one+"/config", nil, api.OnVM("VM.Snapshot", "VM.Snapshot.Rollback", "VM.Audit"), s.VMs.Handler(func(c *api.Call, v *vm.VM) (any, error) {
			return v.ShowSnapshot(c.Text("snapname"))
		})),
		api.On("PUT "+one+"/config", param.Set{"description": param.String}, manage, s.describeSnapshot),
		api.On("POST "+one+"/rollback", param.Set{"start": param.Bool}, api.OnVM("VM.Snapshot", "VM.Snapshot.Rollback"), s.rollBack),
		api.On("GET "+api.VMPath+"/feature", param.Set{
			"feature": param.Enum("snapshot", "clone", "copy").Required(), "snapname": qemuconf.SnapshotName,
		}, api.OnVM("VM.Audit"), s.VMs.Handler(s.readFeature)),
	}
}

func listSnapshots(_ *api.Call, v *vm.VM) (any, error) {
	list := []reply.Object{}
	for _, name := range param.SortedKeys(v.Snapshots) {
		snap := v.Snapshots[name]
		o := reply.Object{"name": name, "snaptime": param.Atoi(snap["snaptime"]), "vmstate": reply.Bit(snap["vmstate"] != ""), "description": snap["description"]}
		reply.SetText(o, "parent", snap["parent"])
		reply.SetText(o, "snapstate", snap["snapstate"])
		list = append(list, o)
	}
	current := reply.Object{"name": "current", "digest": v.Digest(), "running": reply.Bit(v.Process != nil), "description": "You are here!"}
	reply.SetText(current, "parent", v.Config["parent"])
	return append(list, current), nil
}

func (s *Service) describeSnapshot(c *api.Call) (any, error) {
	if !c.Has("description") {
		return nil, nil
	}
	return nil, s.VMs.WithLock(c.Job, c.VMID(), func(v *vm.VM) error {
		snap, err := v.Snapshot(c.Text("snapname"))
		if err = reply.FirstError(v.CheckLock(false), err); err == nil {
			snap.SetDescription(c.Text("description"))
		}
		return err
	})
}

func (s *Service) readFeature(c *api.Call, v *vm.VM) (any, error) {
	values := v.Config
	if c.Has("snapname") {
		var err error
		if values, err = v.Snapshot(c.Text("snapname")); err != nil {
			return nil, err
		}
	}
	hosts := []string{}
	for _, h := range c.Hosts {
		if !slices.ContainsFunc(values.Drives(), func(d qemuconf.Drive) bool {
			ref, err := s.Storages.ParseVolume(d.File())
			return err == nil && (ref.CheckEnabled(h) != nil || (!ref.Shared() && h != v.Host))
		}) {
			hosts = append(hosts, h.Name)
		}
	}
	return reply.Object{"hasFeature": reply.Bit(s.hasFeature(values, c.Text("feature"), c.Has("snapname"))), "nodes": hosts}, nil
}

func (s *Service) hasFeature(values qemuconf.Config, feature string, ofSnapshot bool) bool {
	return !slices.ContainsFunc(values.Disks(), func(d qemuconf.Drive) bool {
		ref, err := s.Storages.ParseVolume(d.File())
		if err != nil {
			return feature != "copy" // a device of the host
		}
		return !ref.HasFeature(feature, ofSnapshot)
	})
}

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
		Owner: v.ID, Name: fmt.Sprintf("vm-%d-state-%s", v.ID, name), Format: "raw", Size: int64(2*v.Config.MemoryMiB()+500) * param.MiB,
	})
}

// takeSnapshot runs under the config's lock only. A failure undoes what it has done, unless the worker was killed.
func (s *Service) takeSnapshot(j *task.Job, v *vm.VM, name string) error {
	snap := v.Snapshots[name]
	thaw := s.Boot.FreezeForSnapshot(j, v, snap)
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

func (s *Service) deleteSnapshot(c *api.Call) (any, error) {
	name := c.Text("snapname")
	return c.ForkVMTask("qmdelsnapshot", func(j *task.Job) error {
		if err := s.VMs.WithLock(j, c.VMID(), func(v *vm.VM) error {
			snap, err := v.Snapshot(name)
			if err = reply.FirstError(err, v.CheckLock(false)); err == nil {
				v.Config["lock"], snap["snapstate"] = "snapshot-delete", "delete"
			}
			return err
		}); err != nil {
			return err
		}
		v := s.VMs.ByID[c.VMID()]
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
