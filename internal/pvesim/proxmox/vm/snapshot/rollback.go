package snapshot

import (
	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

func (s *Service) rollBack(c *api.Call) (any, error) {
	if err := c.Require(acl.VMPath(c.VMID()), "VM.PowerMgmt"); err != nil && c.Flag("start") && c.Release >= 9 {
		return nil, err
	}
	name := c.Text("snapname")
	return c.ForkVMTask("qmrollback", func(j *task.Job) error {
		if err := s.VMs.WithLock(j, c.VMID(), func(v *vm.VM) error { return s.prepareRollback(j, v, name) }); err != nil {
			return err
		}
		v := s.VMs.ByID[c.VMID()]
		if err := s.finishRollback(j, v, name); err != nil || !c.Flag("start") || v.Process != nil {
			return err
		}
		// The start is a task of its own, or a request to HA, and the rollback does not wait for it.
		s.Power.ForkStart(j, v.ID, false)
		return nil
	})
}

// prepareRollback pulls the plug, also on a VM under HA.
func (s *Service) prepareRollback(j *task.Job, v *vm.VM, name string) error {
	if v.Config.Flag("template") {
		return reply.Fail("you can't rollback if vm is a template")
	}
	snap, err := v.Snapshot(name)
	for _, d := range snap.Disks() {
		err = reply.FirstError(err, s.Storages.CheckVolumeRollback(j, d.File(), name))
	}
	if state := snap["snapstate"]; state != "" {
		err = reply.FirstError(err, reply.Fail("unable to rollback to incomplete snapshot (snapstate = %s)", state))
	}
	if err = reply.FirstError(err, v.CheckLock(false)); err != nil {
		return err
	}
	s.Boot.PowerOff(v)
	v.Config["lock"] = "rollback"
	return nil
}

// finishRollback leaves the VM locked when it fails.
func (s *Service) finishRollback(j *task.Job, v *vm.VM, name string) error {
	snap := v.Snapshots[name]
	err := j.Work()
	for _, d := range snap.Disks() {
		if err == nil {
			err = s.Storages.RollBackVolume(j, d.File(), name)
		}
	}
	if err != nil {
		return err
	}
	return s.VMs.WithLock(j, v.ID, func(v *vm.VM) error {
		if v.Config["lock"] != "rollback" {
			return reply.Fail("got wrong lock")
		}
		s.restoreConfig(v, name)
		if snap["vmstate"] == "" {
			return nil
		}
		return s.Boot.PowerOn(j, v)
	})
}

// restoreConfig keeps the description and the unused volumes, to which it adds those attached since. Pending changes are lost.
func (s *Service) restoreConfig(v *vm.VM, name string) {
	values := v.Snapshots[name].Hardware()
	for _, d := range v.Config.Drives() {
		if d.IsCloudInit() && !values.Attaches(d.File()) {
			s.VMs.DetachDrive(v, d)
		} else if d.IsDisk() && !values.Attaches(d.File()) {
			v.AddUnused(d.File())
		}
	}
	for _, key := range v.Config.Keys("unused") {
		values[key] = v.Config[key]
	}
	values.SetDescription(v.Config["description"])
	if id := values["vmgenid"]; id != "" && id != "0" {
		values["vmgenid"] = uuid.NewString()
	}
	values["parent"] = name
	v.Config, v.Pending, v.PendingDeletes = values, qemuconf.Config{}, map[string]bool{}
	v.ForgetReattached()
}
