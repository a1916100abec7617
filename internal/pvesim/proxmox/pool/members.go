package pool

import (
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

func checkPoolVMs(c *api.Call, pool *acl.Pool) error {
	for i, id := range c.List("vms") {
		err := c.Require("/vms/"+id, acl.GrantPrivileges("/vms/")...)
		// An id that is listed twice meets the effect of its first mention.
		member := pool.VMs[conf.Atoi(id)] != slices.Contains(c.List("vms")[:i], id)
		switch other := c.Access.PoolOf(conf.Atoi(id)); {
		case err != nil:
		case c.Flag("delete") && !member:
			err = reply.Fail("VM %s is not a pool member", id)
		case c.Flag("delete"):
		case member:
			err = reply.Fail("VM %s is already a pool member", id)
		case other == "":
		case !c.Flag("allow-move"):
			err = reply.Fail("VM %s belongs already to pool '%s' and 'allow-move' is not set", id, other)
		default:
			err = c.Require("/pool/"+other, "Pool.Allocate")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkPoolStorages(c *api.Call, pool *acl.Pool) error {
	for _, id := range c.List("storage") {
		switch err := c.Require("/storage/"+id, acl.GrantPrivileges("/storage/")...); {
		case err != nil:
			return err
		case c.Flag("delete") && !pool.Storages[id]:
			return reply.Fail("Storage '%s' is not a pool member", id)
		case !c.Flag("delete") && pool.Storages[id]:
			return reply.Fail("Storage '%s' is already a pool member", id)
		}
	}
	return nil
}

func (s *Service) checkPoolEmpty(id string) error {
	pool, err := s.Cluster.FindPool(id)
	if err != nil {
		return err
	}
	for _, other := range conf.SortedKeys(s.Cluster.Access.Pools) {
		if strings.HasPrefix(other, id+"/") {
			return reply.Fail("pool '%s' is not empty (contains pool '%s')", id, other)
		}
	}
	for _, vmid := range conf.SortedKeys(pool.VMs) {
		if s.VMs.ByID[vmid] != nil {
			return reply.Fail("pool '%s' is not empty (contains VM %d)", id, vmid)
		}
	}
	for _, storage := range conf.SortedKeys(pool.Storages) {
		if s.Storages.ByID[storage] != nil {
			return reply.Fail("pool '%s' is not empty (contains storage '%s')", id, storage)
		}
	}
	return nil
}
