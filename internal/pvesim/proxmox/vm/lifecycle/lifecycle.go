// Package lifecycle creates, clones and destroys VMs, and makes templates.
package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/datacenter"
	"terraform-provider-pve/internal/pvesim/proxmox/firewall"
	"terraform-provider-pve/internal/pvesim/proxmox/ha"
	"terraform-provider-pve/internal/pvesim/proxmox/replication"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/config"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/power"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

type Service struct {
	Config      *config.Service
	Datacenter  *datacenter.Service
	Firewall    *firewall.State
	HA          *ha.State
	HAManager   *ha.Manager
	Power       *power.Service
	Replication *replication.Service
	Storages    *storage.Registry
	VMs         *vm.Registry
}

func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.On("POST "+api.NodePath+"/qemu", qemuconf.Options.With(param.Set{
			"vmid": param.VMID.Required(), "pool": param.PoolID, "start": param.Bool, "storage": param.StorageID,
			"bwlimit": param.Int.Min(0), "import-working-storage": param.StorageID, "cdrom": qemuconf.Options["ide2"], "ha-managed": param.Bool.Since(9),
			"force": param.Bool.Needs("archive"), "unique": param.Bool.Needs("archive"),
		}), nil, s.createVM),
		api.On("POST "+api.VMPath+"/template", param.Set{"disk": param.Enum(param.SortedKeys(qemuconf.DriveOptions)...)},
			api.OnVM("VM.Allocate"), s.VMs.Handler(s.makeTemplate)),
		api.On("DELETE "+api.VMPath, param.Set{
			"purge": param.Bool, "destroy-unreferenced-disks": param.Bool, "skiplock": param.Bool,
		}, api.OnVM("VM.Allocate"), s.VMs.Handler(s.destroyVM)),
		api.On("POST "+api.VMPath+"/clone", param.Set{
			"newid": param.VMID.Required(), "name": param.DNSName, "description": param.String, "pool": param.PoolID,
			"snapname": param.ConfigID, "storage": param.StorageID, "format": qemuconf.ImageFormats, "full": param.Bool,
			"target": param.Node, "bwlimit": param.Int.Min(0),
		}, api.AllOf(api.OnVM("VM.Clone"), api.MayAllocate("newid")), api.Finding(s.checkClone, s.cloneVM)),
	}
}

func (s *Service) checkCreate(c *api.Call, values qemuconf.Config) error {
	id, pool := c.VMID(), c.Text("pool")
	err := c.CheckPoolParam()
	if c.Has("storage") {
		err = reply.FirstError(err, c.Require("/storage/"+c.Text("storage"), "Datastore.AllocateSpace"))
	}
	if c.Flag("ha-managed") {
		err = reply.FirstError(err, c.Require("/", "Sys.Console"))
	}
	if c.Flag("start") && c.Release >= 9 {
		err = reply.FirstError(err, c.Require(acl.VMPath(id), "VM.PowerMgmt"))
	}
	err = reply.FirstError(err, api.MayAllocate("vmid")(c), s.Config.CheckStorageAccess(c.Job, id, values),
		config.CheckOptionKeys(c.Job, id, pool, param.SortedKeys(values)), s.Config.CheckBridges(c.Job, values), config.CheckCPUModel(c.Job, "", values["cpu"]))
	for _, key := range param.SortedKeys(values) {
		err = reply.FirstError(err, config.CheckDevice(c.Job, id, pool, key, values[key]))
	}
	return err
}

// createVM claims the id before it answers, unlike a clone.
func (s *Service) createVM(c *api.Call) (any, error) {
	values, err := config.ReadOptions(c)
	if err == nil {
		err = s.checkCreate(c, values)
	}
	if err != nil {
		return nil, err
	}
	id := c.VMID()
	if other := s.VMs.ByID[id]; other != nil {
		kind := "VM"
		if other.Container {
			kind = "CT"
		}
		return nil, reply.Fail("unable to create VM %d - %s %[1]d already exists on node '%[3]s'", id, kind, other.Host.Name)
	}
	v := s.VMs.Add(id, c.Host, qemuconf.Config{"lock": "create"})
	return c.ForkVMTask("qmcreate", func(j *task.Job) error {
		p := &vm.VolumeCreator{Registry: s.VMs, Job: j, VM: v, KiBPerSecond: c.Number("bwlimit")}
		if err := j.Flock(vm.LockFile(id), true, time.Second, func() error { return s.fill(p, values) }); err != nil {
			if !j.Killed() {
				p.Created.Discard(j.Host)
				delete(s.VMs.ByID, id)
			}
			return reply.Fail("unable to create VM %d - %v", id, err)
		}
		j.Access.JoinPool(id, c.Text("pool"))
		if c.Flag("ha-managed") {
			state := []string{"stopped", "started"}[reply.Bit(c.Flag("start"))]
			j.Log("Add as HA resource")
			if err := s.HAManager.AddResource(j, v.SID(), state); err != nil {
				j.Log("%v", err)
			}
		}
		if c.Flag("start") {
			j.Log("Execute autostart")
			s.Power.ForkStart(j, id, false)
		}
		return nil
	})
}

func (s *Service) fill(p *vm.VolumeCreator, values qemuconf.Config) error {
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	if tags := values["tags"]; tags != "" && p.Release >= 9 {
		if err := s.Datacenter.CheckTags(p.Job, p.VM.ID, "", tags); err != nil {
			return err
		}
		values["tags"] = s.Datacenter.NormalizeTags(tags)
	}
	for _, key := range slices.DeleteFunc(param.SortedKeys(values), func(key string) bool { return !qemuconf.IsDrive(key) }) {
		d, err := p.Create(qemuconf.ParseDrive(key, values[key]))
		if err != nil {
			return err
		}
		values[key] = d.String()
	}
	if err := p.Work(); err != nil {
		return err
	}
	p.VM.Config = qemuconf.Config{
		"boot": qemuconf.PrintBootOrder(values.DefaultBootOrder()), "smbios1": "uuid=" + uuid.NewString(), "vmgenid": uuid.NewString(),
		"meta": fmt.Sprintf("creation-qemu=%s,ctime=%d", cluster.Releases[p.Release].QEMU, time.Now().Unix()),
	}
	maps.Copy(p.VM.Config, values)
	return nil
}

func (s *Service) makeTemplate(c *api.Call, v *vm.VM) (any, error) {
	check := func(v *vm.VM) error {
		switch err := v.CheckLock(false); {
		case err != nil:
			return err
		case len(v.Snapshots) > 0:
			return reply.Fail("unable to create template, because VM contains snapshots")
		case v.Config.Flag("template") && !c.Has("disk"):
			return reply.Fail("you can't convert a template to a template")
		case v.Process != nil:
			return reply.Fail("you can't convert a VM to template if VM is running")
		}
		return nil
	}
	if err := check(v); err != nil {
		return nil, err
	}
	return c.ForkVMTask("qmtemplate", s.VMs.LockedTask(c.VMID(), func(j *task.Job, v *vm.VM) error {
		if err := check(v); err != nil {
			return err
		}
		if err := j.Work(); err != nil {
			return err
		}
		v.Config["template"] = "1"
		for _, d := range v.Config.Drives() {
			if !c.Has("disk") || c.Text("disk") == d.Key {
				s.VMs.MakeBase(j, v, d)
			}
		}
		return nil
	}))
}

func (s *Service) checkDestroy(c *api.Call, v *vm.VM) error {
	switch err := v.CheckProtection("can't remove VM %d", v.ID); {
	case err != nil:
		return err
	case s.HA.HasResource(v.SID()) && !c.Flag("purge"):
		return reply.Fail("unable to remove VM %d - used in HA resources and purge parameter not set.", v.ID)
	case len(s.Replication.JobsOf(v.ID)) > 0 && !c.Flag("purge"):
		return reply.Fail("There is a replication job '%s' for guest '%d' - Please remove that first.", s.Replication.JobsOf(v.ID)[0], v.ID)
	case v.Process != nil:
		return reply.Fail("VM %d is running - destroy failed", v.ID)
	}
	return nil
}

func (s *Service) destroyVM(c *api.Call, v *vm.VM) (any, error) {
	if err := reply.FirstError(c.RootOnlyParams("skiplock"), s.checkDestroy(c, v)); err != nil {
		return nil, err
	}
	return c.ForkVMTask("qmdestroy", s.VMs.LockedTask(c.VMID(), func(j *task.Job, v *vm.VM) error {
		if err := reply.FirstError(s.checkDestroy(c, v), v.CheckLock(c.Flag("skiplock") || v.Suspended())); err != nil {
			return err
		}
		err := s.destroy(j, v, c.Flag("destroy-unreferenced-disks"))
		if err == nil && c.Flag("purge") && s.HA.HasResource(v.SID()) {
			s.HA.RemoveResource(v.SID(), true)
			j.Log("NOTE: removed VM %d from HA resource configuration.", v.ID)
		}
		return err
	}))
}

func (s *Service) destroy(j *task.Job, v *vm.VM, unreferenced bool) error {
	toFree := map[string]storage.Volume{}
	for _, d := range slices.Concat(v.Config.Volumes(), v.Pending.Volumes(), v.SavedStates()) {
		if ref, own := s.VMs.OwnedVolume(v, d); own && ref.HasLinkedClones(v.Host) {
			return reply.Fail("base volume '%s' is still in use by linked cloned", d.File())
		} else if own {
			toFree[ref.VolID()] = ref
		}
	}
	for _, st := range s.Storages.ByID {
		for _, ref := range st.List(v.Host) {
			if unreferenced && ref.Owner == v.ID && st.CheckEnabled(v.Host) == nil {
				toFree[ref.VolID()] = ref
			}
		}
	}
	if err := j.Work(); err != nil {
		return err
	}
	// A disk that cannot be freed does not fail the task, and only release 9 counts it as a warning.
	report := j.Log
	if j.Release >= 9 {
		report = j.Warn
	}
	for _, volid := range param.SortedKeys(toFree) {
		if err := storage.Free(j, toFree[volid]); err != nil {
			report("Could not remove disk '%s', check manually: %v", volid, err)
		}
	}
	delete(s.VMs.ByID, v.ID)
	s.Firewall.RemoveVM(v.ID)
	s.Replication.RemoveJobsOf(v.ID)
	j.Access.LeavePool(v.ID)
	j.Access.Revoke(func(e acl.Entry) bool { return e.Path == acl.VMPath(v.ID) })
	return nil
}
