package pvesim

import (
	"maps"
	"slices"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

var (
	storageOptions = param.Set{
		"content": param.Content.List(), "content-dirs": param.String.List(), "nodes": param.Node.List(), "format": param.String,
		"disable": param.Bool, "shared": param.Bool, "krbd": param.Bool, "sparse": param.Bool, "mkdir": param.Bool, "fuse": param.Bool,
		"create-base-path": param.Bool, "create-subdirs": param.Bool, "saferemove": param.Bool, "is_mountpoint": param.String,
		"pool": param.String, "data-pool": param.String, "monhost": param.String, "username": param.String, "namespace": param.String,
		"server": param.String, "options": param.String, "fs-name": param.String, "subdir": param.String, "blocksize": param.String,
		"bwlimit": param.String, "preallocation": param.String, "prune-backups": param.String, "mountpoint": param.String,
	}
	fixedStorageOptions = param.Set{"path": param.Match(`/.*`), "vgname": param.String, "thinpool": param.String, "export": param.String}
	useOrAudit          = []string{"Datastore.Audit", "Datastore.AllocateSpace"}
)

func storageRoutes() []route {
	allocate := needs("/storage", "Datastore.Allocate")
	return []route{
		{"GET /storage", param.Set{"type": param.String}, nil, listStorageConfigs},
		{"POST /storage", storageOptions.With(fixedStorageOptions, param.Set{
			"storage": param.StorageID.Required(), "type": param.Enum(sortedKeys(plugins)...).Required(),
		}), allocate, createStorage},
		{"GET /storage/{storage}", nil, needs("/storage/{storage}", "Datastore.Allocate"), readStorageConfig},
		{"PUT /storage/{storage}", storageOptions.With(param.Set{"delete": param.ConfigID.List(), "digest": param.Digest}), allocate, updateStorage},
		{"DELETE /storage/{storage}", nil, allocate, deleteStorage},
		{"GET " + nodePath + "/storage", param.Set{
			"content": param.Content.List(), "enabled": param.Bool, "format": param.Bool, "storage": param.StorageID, "target": param.Node,
		}, nil, listStorages},
		{"GET " + storagePath + "/status", nil, needs("/storage/{storage}", useOrAudit...), storageStatus},
	}
}

func (s *Server) storageDigest() string {
	all := map[string]config{}
	for id, st := range s.storages {
		all[id] = st.settings
	}
	return digest(all)
}

func (s *Server) describeStorage(st *storage) object {
	return st.settings.addTo(object{"storage": st.id, "type": st.kind, "digest": s.storageDigest()}, storageOptions)
}

func listStorageConfigs(c *call) (any, error) {
	list := []object{}
	for _, id := range sortedKeys(c.storages) {
		if st := c.storages[id]; c.may("/storage/"+id, useOrAudit...) && (!c.has("type") || c.text("type") == st.kind) {
			list = append(list, c.describeStorage(st))
		}
	}
	return list, nil
}

func readStorageConfig(c *call) (any, error) {
	st, err := c.findStorage(c.text("storage"))
	if err != nil {
		return nil, err
	}
	return c.describeStorage(st), nil
}

func createStorage(c *call) (any, error) {
	id := c.text("storage")
	if c.storages[id] != nil {
		return nil, fail("create storage failed: storage ID '%s' already defined", id)
	}
	if _, err := c.addStorage(id, c.text("type"), c.given(storageOptions.With(fixedStorageOptions)), 0); err != nil {
		return nil, fail("create storage failed: %v", err)
	}
	return object{"storage": id, "type": c.text("type")}, nil
}

func updateStorage(c *call) (any, error) {
	st, err := c.findStorage(c.text("storage"))
	if err = firstError(checkUnmodified(c.text("digest"), c.storageDigest()), err); err != nil {
		return nil, fail("update storage failed: %v", err)
	}
	before := maps.Clone(st.settings)
	maps.Copy(st.settings, c.given(storageOptions))
	for _, key := range c.list("delete") {
		delete(st.settings, key)
	}
	if err := c.activate(st); err != nil {
		st.settings = before
		return nil, fail("update storage failed: %v", err)
	}
	return object{"storage": st.id, "type": st.kind}, nil
}

func deleteStorage(c *call) (any, error) {
	st, err := c.findStorage(c.text("storage"))
	if err != nil {
		return nil, fail("delete storage failed: %v", err)
	}
	c.removeStorage(st.id)
	return nil, nil
}

func (s *Server) removeStorage(id string) {
	delete(s.storages, id)
	for _, pool := range s.access.Pools {
		delete(pool.Storages, id)
	}
	s.access.Revoke(func(e acl.Entry) bool { return e.Path == "/storage/"+id })
}

func (st *storage) status(h *host) object {
	enabled := bit(st.checkEnabled(h) == nil)
	total, used := st.capacity*int64(enabled), st.used(h)*int64(enabled)
	return object{
		"type": st.kind, "content": st.settings["content"], "shared": bit(st.shared()),
		"enabled": enabled, "active": enabled, "total": total, "used": used, "avail": total - used,
	}
}

func listStorages(c *call) (any, error) {
	list := []object{}
	target := c.hostNamed(c.text("target"))
	for _, id := range sortedKeys(c.storages) {
		st := c.storages[id]
		enabled := st.checkEnabled(c.host) == nil
		switch {
		case !c.may("/storage/"+id, useOrAudit...), c.flag("enabled") && !enabled, c.has("storage") && c.text("storage") != id:
		case c.has("content") && !slices.ContainsFunc(c.list("content"), st.holds):
		case target != nil && target != c.host && (!st.shared() || st.checkEnabled(target) != nil):
		default:
			o := st.status(c.host)
			if o["storage"] = id; enabled {
				o["used_fraction"] = float64(st.used(c.host)) / float64(st.capacity)
			}
			list = append(list, o)
		}
	}
	return list, nil
}

func storageStatus(c *call) (any, error) {
	st := c.storages[c.text("storage")]
	if st == nil {
		return nil, badParam("storage", "No such storage.")
	}
	return st.status(c.host), nil
}
