package lifecycle

import (
	"slices"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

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
	return c.ForkVMTask("qmdestroy", func(j *task.Job) error {
		return s.VMs.WithLock(j, c.VMID(), func(v *vm.VM) error {
			if err := reply.FirstError(s.checkDestroy(c, v), v.CheckLock(c.Flag("skiplock") || v.Suspended())); err != nil {
				return err
			}
			err := s.destroy(j, v, c.Flag("destroy-unreferenced-disks"))
			if err == nil && c.Flag("purge") && s.HA.HasResource(v.SID()) {
				s.HA.RemoveResource(v.SID(), true)
				j.Log("NOTE: removed VM %d from HA resource configuration.", v.ID)
			}
			return err
		})
	})
}

func (s *Service) destroy(j *task.Job, v *vm.VM, unreferenced bool) error {
	toFree := map[string]storage.Volume{}
	for _, d := range slices.Concat(v.Config.Volumes(), v.Pending.Volumes(), v.SavedStates()) {
		if ref, own := s.Volumes.Owned(v, d); own && ref.HasLinkedClones(v.Host) {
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
	for _, volid := range conf.SortedKeys(toFree) {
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
