package pvesim

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

func poolRoutes() []route {
	allocate, id := needs("/pool/{poolid}", "Pool.Allocate"), param.Set{"poolid": param.PoolID.Required()}
	kind := param.Enum("qemu", "lxc", "storage")
	changes := param.Set{
		"comment": param.String, "vms": param.VMIDs, "storage": param.StorageID.List(), "delete": param.Bool, "allow-move": param.Bool,
	}
	return []route{
		{"GET /pools", param.Set{"poolid": param.PoolID, "type": kind.Needs("poolid")}, nil, listPools},
		{"POST /pools", id.With(param.Set{"comment": param.String}), allocate, createPool},
		{"PUT /pools", id.With(changes), allocate, updatePool},
		{"DELETE /pools", id, allocate, deletePool},
		{"GET /pools/{poolid}", param.Set{"type": kind}, needs("/pool/{poolid}", "Pool.Audit"), readPool},
		{"PUT /pools/{poolid}", changes, allocate, updatePool},
		{"DELETE /pools/{poolid}", nil, allocate, deletePool},
	}
}

func (s *Server) findPool(id string) (*acl.Pool, error) {
	if pool := s.access.Pools[id]; pool != nil {
		return pool, nil
	}
	return nil, fail("pool '%s' does not exist", id)
}

// checkPoolParam refuses a new VM's unknown pool, which Proxmox does with a 403.
func (c *call) checkPoolParam() error {
	if _, err := c.findPool(c.text("pool")); err != nil && c.has("pool") {
		return forbidden(err.Error())
	}
	return nil
}

func listPools(c *call) (any, error) {
	if c.has("poolid") {
		// Proxmox asks for Pool.Audit here but ignores the answer.
		pool, err := readPool(c)
		return []any{pool}, err
	}
	pools := []object{}
	for _, id := range sortedKeys(c.access.Pools) {
		if c.may("/pool/"+id, "Pool.Audit") {
			o := object{"poolid": id}
			setText(o, "comment", c.access.Pools[id].Comment)
			pools = append(pools, o)
		}
	}
	return pools, nil
}

func readPool(c *call) (any, error) {
	pool, err := c.findPool(c.text("poolid"))
	if err != nil {
		return nil, err
	}
	c.publishIfLive()
	members := []object{}
	for _, id := range sortedKeys(pool.VMs) {
		if v := c.vms[id]; v != nil {
			members = append(members, c.vmResource(v))
		}
	}
	for _, id := range sortedKeys(pool.Storages) {
		if st := c.storages[id]; st != nil {
			h := c.host
			if only := sortedSet(param.Split(st.settings["nodes"])); len(only) > 0 && !slices.Contains(only, h.Name) {
				h = cmp.Or(c.hostNamed(only[0]), h)
			}
			members = append(members, c.storageResource(st, h))
		}
	}
	o := object{"poolid": c.text("poolid"), "members": slices.DeleteFunc(members, func(member object) bool {
		return c.has("type") && member["type"] != c.text("type")
	})}
	setText(o, "comment", pool.Comment)
	return o, nil
}

var poolLeaf = regexp.MustCompile(`(^|/)[A-Za-z][^/]*$`)

func createPool(c *call) (any, error) {
	id := c.text("poolid")
	parent := id[:max(strings.LastIndex(id, "/"), 0)]
	switch {
	case c.access.Pools[id] != nil:
		return nil, fail("create pool failed: pool '%s' already exists", id)
	case parent != "" && c.access.Pools[parent] == nil:
		return nil, fail("create pool failed: parent '%s' of pool '%s' does not exist", parent, id)
	case c.release >= 9 && !poolLeaf.MatchString(id):
		return nil, fail("create pool failed: pool name must start with a letter")
	}
	c.access.Pools[id] = acl.NewPool(strings.Trim(c.text("comment"), " "))
	return nil, nil
}

func updatePool(c *call) (any, error) {
	pool, err := c.findPool(c.text("poolid"))
	if err == nil {
		err = firstError(c.checkPoolVMs(pool), c.checkPoolStorages(pool))
	}
	if err != nil {
		return nil, fail("update pools failed: %v", err)
	}
	if c.has("comment") {
		pool.Comment = strings.Trim(c.text("comment"), " ")
	}
	for _, id := range c.list("vms") {
		if c.leavePool(atoi(id)); !c.flag("delete") {
			pool.VMs[atoi(id)] = true
		}
	}
	for _, id := range c.list("storage") {
		if delete(pool.Storages, id); !c.flag("delete") {
			pool.Storages[id] = true
		}
	}
	return nil, nil
}

func deletePool(c *call) (any, error) {
	id := c.text("poolid")
	if err := c.checkPoolEmpty(id); err != nil {
		return nil, fail("delete pool failed: %v", err)
	}
	delete(c.access.Pools, id)
	// Proxmox drops a whole branch of its ACL tree, and finds none under the name of a nested pool.
	c.access.Revoke(func(e acl.Entry) bool {
		return !strings.Contains(id, "/") && strings.HasPrefix(e.Path+"/", "/pool/"+id+"/")
	})
	return nil, nil
}
