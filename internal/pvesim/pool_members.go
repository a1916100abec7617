package pvesim

import (
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/acl"
)

func (s *Server) joinPool(vmid int, id string) {
	if pool := s.access.Pools[id]; pool != nil {
		s.leavePool(vmid)
		pool.VMs[vmid] = true
	}
}

func (s *Server) leavePool(vmid int) {
	for _, pool := range s.access.Pools {
		delete(pool.VMs, vmid)
	}
}

func (c *call) checkPoolVMs(pool *acl.Pool) error {
	for i, id := range c.list("vms") {
		err := c.require("/vms/"+id, grantPrivileges("/vms/")...)
		// An id that is listed twice meets the effect of its first mention.
		member := pool.VMs[atoi(id)] != slices.Contains(c.list("vms")[:i], id)
		switch other := c.access.PoolOf(atoi(id)); {
		case err != nil:
		case c.flag("delete") && !member:
			err = fail("VM %s is not a pool member", id)
		case c.flag("delete"):
		case member:
			err = fail("VM %s is already a pool member", id)
		case other == "":
		case !c.flag("allow-move"):
			err = fail("VM %s belongs already to pool '%s' and 'allow-move' is not set", id, other)
		default:
			err = c.require("/pool/"+other, "Pool.Allocate")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *call) checkPoolStorages(pool *acl.Pool) error {
	for _, id := range c.list("storage") {
		switch err := c.require("/storage/"+id, grantPrivileges("/storage/")...); {
		case err != nil:
			return err
		case c.flag("delete") && !pool.Storages[id]:
			return fail("Storage '%s' is not a pool member", id)
		case !c.flag("delete") && pool.Storages[id]:
			return fail("Storage '%s' is already a pool member", id)
		}
	}
	return nil
}

func (s *Server) checkPoolEmpty(id string) error {
	pool, err := s.findPool(id)
	if err != nil {
		return err
	}
	for _, other := range sortedKeys(s.access.Pools) {
		if strings.HasPrefix(other, id+"/") {
			return fail("pool '%s' is not empty (contains pool '%s')", id, other)
		}
	}
	for _, vmid := range sortedKeys(pool.VMs) {
		if s.vms[vmid] != nil {
			return fail("pool '%s' is not empty (contains VM %d)", id, vmid)
		}
	}
	for _, storage := range sortedKeys(pool.Storages) {
		if s.storages[storage] != nil {
			return fail("pool '%s' is not empty (contains storage '%s')", id, storage)
		}
	}
	return nil
}
