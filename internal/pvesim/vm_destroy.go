package pvesim

import (
	"slices"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

func destroyRoutes() []route {
	return []route{{"DELETE " + vmPath, param.Set{
		"purge": param.Bool, "destroy-unreferenced-disks": param.Bool, "skiplock": param.Bool,
	}, onVM("VM.Allocate"), vmHandler(destroyVM)}}
}

func (c *call) checkDestroy(v *vm) error {
	switch err := v.checkProtection("can't remove VM %d", v.id); {
	case err != nil:
		return err
	case c.ha.resources[v.sid()] != nil && !c.flag("purge"):
		return fail("unable to remove VM %d - used in HA resources and purge parameter not set.", v.id)
	case len(c.replicationOf(v.id)) > 0 && !c.flag("purge"):
		return fail("There is a replication job '%s' for guest '%d' - Please remove that first.", c.replicationOf(v.id)[0], v.id)
	case v.run != nil:
		return fail("VM %d is running - destroy failed", v.id)
	}
	return nil
}

func destroyVM(c *call, v *vm) (any, error) {
	if err := firstError(c.rootOnly("skiplock"), c.checkDestroy(v)); err != nil {
		return nil, err
	}
	return c.vmTask("qmdestroy", func(j *job) error {
		return j.withVM(c.vmid(), func(v *vm) error {
			if err := firstError(c.checkDestroy(v), v.checkLock(c.flag("skiplock") || v.suspended())); err != nil {
				return err
			}
			err := j.destroy(v, c.flag("destroy-unreferenced-disks"))
			if err == nil && c.flag("purge") && j.ha.resources[v.sid()] != nil {
				j.ha.forget(v.sid(), true)
				j.log("NOTE: removed VM %d from HA resource configuration.", v.id)
			}
			return err
		})
	})
}

func (j *job) destroy(v *vm, unreferenced bool) error {
	doomed := map[string]volumeRef{}
	for _, d := range slices.Concat(v.config.volumes(), v.pending.volumes(), v.savedStates()) {
		if ref, own := j.owned(v, d); own && ref.hasLinkedClones(v.host) {
			return fail("base volume '%s' is still in use by linked cloned", d.file())
		} else if own {
			doomed[ref.volid()] = ref
		}
	}
	for _, st := range j.storages {
		for _, ref := range st.list(v.host) {
			if unreferenced && ref.owner == v.id && st.checkEnabled(v.host) == nil {
				doomed[ref.volid()] = ref
			}
		}
	}
	if err := j.work(); err != nil {
		return err
	}
	// A disk that cannot be freed does not fail the task, and only release 9 counts it as a warning.
	report := j.log
	if j.release >= 9 {
		report = j.warn
	}
	for _, volid := range sortedKeys(doomed) {
		if err := j.free(doomed[volid]); err != nil {
			report("Could not remove disk '%s', check manually: %v", volid, err)
		}
	}
	delete(j.vms, v.id)
	delete(j.firewalls, v.id)
	for _, id := range j.replicationOf(v.id) {
		delete(j.replication, id)
	}
	j.leavePool(v.id)
	j.access.Revoke(func(e acl.Entry) bool { return e.Path == vmACLPath(v.id) })
	return nil
}
