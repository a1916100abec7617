package resources

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

func (s *Service) poolRoutes() []api.Route {
	allocate, id := api.Needs("/pool/{poolid}", "Pool.Allocate"), param.Set{"poolid": param.PoolID.Required()}
	kind := param.Enum("qemu", "lxc", "storage")
	changes := param.Set{
		"comment": param.String, "vms": param.VMIDs, "storage": param.StorageID.List(), "delete": param.Bool, "allow-move": param.Bool,
	}
	return []api.Route{
		api.On("GET /pools", param.Set{"poolid": param.PoolID, "type": kind.Needs("poolid")}, nil, s.listPools),
		api.On("POST /pools", id.With(param.Set{"comment": param.String}), allocate, createPool),
		api.On("PUT /pools", id.With(changes), allocate, updatePool),
		api.On("DELETE /pools", id, allocate, s.deletePool),
		api.On("GET /pools/{poolid}", param.Set{"type": kind}, api.Needs("/pool/{poolid}", "Pool.Audit"), s.readPool),
		api.On("PUT /pools/{poolid}", changes, allocate, updatePool),
		api.On("DELETE /pools/{poolid}", nil, allocate, s.deletePool),
	}
}

func (s *Service) listPools(c *api.Call) (any, error) {
	if c.Has("poolid") {
		// Proxmox asks for Pool.Audit here but ignores the answer.
		pool, err := s.readPool(c)
		return []any{pool}, err
	}
	pools := []reply.Object{}
	for _, id := range param.SortedKeys(c.Access.Pools) {
		if c.May("/pool/"+id, "Pool.Audit") {
			o := reply.Object{"poolid": id}
			reply.SetText(o, "comment", c.Access.Pools[id].Comment)
			pools = append(pools, o)
		}
	}
	return pools, nil
}

func (s *Service) readPool(c *api.Call) (any, error) {
	pool, err := c.FindPool(c.Text("poolid"))
	if err != nil {
		return nil, err
	}
	s.PublishIfLive()
	members := []reply.Object{}
	for _, id := range param.SortedKeys(pool.VMs) {
		if v := s.VMs.ByID[id]; v != nil {
			members = append(members, s.vmResource(v))
		}
	}
	for _, id := range param.SortedKeys(pool.Storages) {
		if st := s.Storages.ByID[id]; st != nil {
			h := c.Host
			if only := param.SortedSet(param.Split(st.Settings["nodes"])); len(only) > 0 && !slices.Contains(only, h.Name) {
				h = cmp.Or(c.HostNamed(only[0]), h)
			}
			members = append(members, s.storageResource(st, h))
		}
	}
	o := reply.Object{"poolid": c.Text("poolid"), "members": slices.DeleteFunc(members, func(member reply.Object) bool {
		return c.Has("type") && member["type"] != c.Text("type")
	})}
	reply.SetText(o, "comment", pool.Comment)
	return o, nil
}

var poolLeaf = regexp.MustCompile(`(^|/)[A-Za-z][^/]*$`)

func createPool(c *api.Call) (any, error) {
	id := c.Text("poolid")
	parent := id[:max(strings.LastIndex(id, "/"), 0)]
	switch {
	case c.Access.Pools[id] != nil:
		return nil, reply.Fail("create pool failed: pool '%s' already exists", id)
	case parent != "" && c.Access.Pools[parent] == nil:
		return nil, reply.Fail("create pool failed: parent '%s' of pool '%s' does not exist", parent, id)
	case c.Release >= 9 && !poolLeaf.MatchString(id):
		return nil, reply.Fail("create pool failed: pool name must start with a letter")
	}
	c.Access.Pools[id] = acl.NewPool(strings.Trim(c.Text("comment"), " "))
	return nil, nil
}

func updatePool(c *api.Call) (any, error) {
	pool, err := c.FindPool(c.Text("poolid"))
	if err == nil {
		err = reply.FirstError(checkPoolVMs(c, pool), checkPoolStorages(c, pool))
	}
	if err != nil {
		return nil, reply.Fail("update pools failed: %v", err)
	}
	if c.Has("comment") {
		pool.Comment = strings.Trim(c.Text("comment"), " ")
	}
	for _, id := range c.List("vms") {
		if c.Access.LeavePool(param.Atoi(id)); !c.Flag("delete") {
			pool.VMs[param.Atoi(id)] = true
		}
	}
	for _, id := range c.List("storage") {
		if delete(pool.Storages, id); !c.Flag("delete") {
			pool.Storages[id] = true
		}
	}
	return nil, nil
}

func (s *Service) deletePool(c *api.Call) (any, error) {
	id := c.Text("poolid")
	if err := s.checkPoolEmpty(id); err != nil {
		return nil, reply.Fail("delete pool failed: %v", err)
	}
	delete(c.Access.Pools, id)
	// Proxmox drops a whole branch of its ACL tree, and finds none under the name of a nested pool.
	c.Access.Revoke(func(e acl.Entry) bool {
		return !strings.Contains(id, "/") && strings.HasPrefix(e.Path+"/", "/pool/"+id+"/")
	})
	return nil, nil
}

func checkPoolVMs(c *api.Call, pool *acl.Pool) error {
	for i, id := range c.List("vms") {
		err := c.Require("/vms/"+id, acl.GrantPrivileges("/vms/")...)
		// An id that is listed twice meets the effect of its first mention.
		member := pool.VMs[param.Atoi(id)] != slices.Contains(c.List("vms")[:i], id)
		switch other := c.Access.PoolOf(param.Atoi(id)); {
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
	for _, other := range param.SortedKeys(s.Cluster.Access.Pools) {
		if strings.HasPrefix(other, id+"/") {
			return reply.Fail("pool '%s' is not empty (contains pool '%s')", id, other)
		}
	}
	for _, vmid := range param.SortedKeys(pool.VMs) {
		if s.VMs.ByID[vmid] != nil {
			return reply.Fail("pool '%s' is not empty (contains VM %d)", id, vmid)
		}
	}
	for _, storage := range param.SortedKeys(pool.Storages) {
		if s.Storages.ByID[storage] != nil {
			return reply.Fail("pool '%s' is not empty (contains storage '%s')", id, storage)
		}
	}
	return nil
}
