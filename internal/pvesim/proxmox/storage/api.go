package storage

import (
	"maps"
	"slices"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

type handlers struct{ Storages *Registry }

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

func (s *Registry) Routes() []api.Route {
	h := &handlers{s}
	return slices.Concat(h.storageRoutes(), h.contentRoutes(), h.downloadRoutes())
}

func (s *handlers) storageRoutes() []api.Route {
	allocate := api.Needs("/storage", "Datastore.Allocate")
	return []api.Route{
		api.On("GET /storage", param.Set{"type": param.String}, nil, s.listStorageConfigs),
		api.On("POST /storage", storageOptions.With(fixedStorageOptions, param.Set{
			"storage": param.StorageID.Required(), "type": param.Enum(param.SortedKeys(plugins)...).Required(),
		}), allocate, s.createStorage),
		api.On("GET /storage/{storage}", nil, api.Needs("/storage/{storage}", "Datastore.Allocate"), s.readStorageConfig),
		api.On("PUT /storage/{storage}", storageOptions.With(param.Set{"delete": param.ConfigID.List(), "digest": param.GivenDigest}), allocate, s.updateStorage),
		api.On("DELETE /storage/{storage}", nil, allocate, s.deleteStorage),
		api.On("GET "+api.NodePath+"/storage", param.Set{
			"content": param.Content.List(), "enabled": param.Bool, "format": param.Bool, "storage": param.StorageID, "target": param.Node,
		}, nil, s.listStorages),
		api.On("GET "+api.StoragePath+"/status", nil, api.Needs("/storage/{storage}", useOrAudit...), s.storageStatus),
	}
}

func (s *handlers) storageDigest() string {
	all := map[string]param.Section{}
	for id, st := range s.Storages.ByID {
		all[id] = st.Settings
	}
	return param.Digest(all)
}

func (s *handlers) describeStorage(st *Storage) reply.Object {
	return st.Settings.AddTo(reply.Object{"storage": st.ID, "type": st.Kind, "digest": s.storageDigest()}, storageOptions)
}

func (s *handlers) listStorageConfigs(c *api.Call) (any, error) {
	list := []reply.Object{}
	for _, id := range param.SortedKeys(s.Storages.ByID) {
		if st := s.Storages.ByID[id]; c.May("/storage/"+id, useOrAudit...) && (!c.Has("type") || c.Text("type") == st.Kind) {
			list = append(list, s.describeStorage(st))
		}
	}
	return list, nil
}

func (s *handlers) readStorageConfig(c *api.Call) (any, error) {
	st, err := s.Storages.Find(c.Text("storage"))
	if err != nil {
		return nil, err
	}
	return s.describeStorage(st), nil
}

func (s *handlers) createStorage(c *api.Call) (any, error) {
	id := c.Text("storage")
	if s.Storages.ByID[id] != nil {
		return nil, reply.Fail("create storage failed: storage ID '%s' already defined", id)
	}
	if _, err := s.Storages.Add(id, c.Text("type"), c.Given(storageOptions.With(fixedStorageOptions)), 0); err != nil {
		return nil, reply.Fail("create storage failed: %v", err)
	}
	return reply.Object{"storage": id, "type": c.Text("type")}, nil
}

func (s *handlers) updateStorage(c *api.Call) (any, error) {
	st, err := s.Storages.Find(c.Text("storage"))
	if err = reply.FirstError(param.CheckUnmodified(c.Text("digest"), s.storageDigest()), err); err != nil {
		return nil, reply.Fail("update storage failed: %v", err)
	}
	before := maps.Clone(st.Settings)
	maps.Copy(st.Settings, c.Given(storageOptions))
	for _, key := range c.List("delete") {
		delete(st.Settings, key)
	}
	if err := s.Storages.activate(st); err != nil {
		st.Settings = before
		return nil, reply.Fail("update storage failed: %v", err)
	}
	return reply.Object{"storage": st.ID, "type": st.Kind}, nil
}

func (s *handlers) deleteStorage(c *api.Call) (any, error) {
	st, err := s.Storages.Find(c.Text("storage"))
	if err != nil {
		return nil, reply.Fail("delete storage failed: %v", err)
	}
	s.Storages.Remove(st.ID)
	return nil, nil
}

func (st *Storage) status(h *cluster.Host) reply.Object {
	enabled := reply.Bit(st.CheckEnabled(h) == nil)
	total, used := st.Capacity*int64(enabled), st.Used(h)*int64(enabled)
	return reply.Object{
		"type": st.Kind, "content": st.Settings["content"], "shared": reply.Bit(st.Shared()),
		"enabled": enabled, "active": enabled, "total": total, "used": used, "avail": total - used,
	}
}

func (s *handlers) listStorages(c *api.Call) (any, error) {
	list := []reply.Object{}
	target := c.HostNamed(c.Text("target"))
	for _, id := range param.SortedKeys(s.Storages.ByID) {
		st := s.Storages.ByID[id]
		enabled := st.CheckEnabled(c.Host) == nil
		switch {
		case !c.May("/storage/"+id, useOrAudit...), c.Flag("enabled") && !enabled, c.Has("storage") && c.Text("storage") != id:
		case c.Has("content") && !slices.ContainsFunc(c.List("content"), st.Holds):
		case target != nil && target != c.Host && (!st.Shared() || st.CheckEnabled(target) != nil):
		default:
			o := st.status(c.Host)
			if o["storage"] = id; enabled {
				o["used_fraction"] = float64(st.Used(c.Host)) / float64(st.Capacity)
			}
			list = append(list, o)
		}
	}
	return list, nil
}

func (s *handlers) storageStatus(c *api.Call) (any, error) {
	st := s.Storages.ByID[c.Text("storage")]
	if st == nil {
		return nil, reply.BadParam("storage", "No such storage.")
	}
	return st.status(c.Host), nil
}
