package storage

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/world"
)

// Registry is storage.cfg.
type Registry struct {
	Cluster *cluster.Cluster

	ByID map[string]*Storage
}

// NewRegistry starts with no storages.
func NewRegistry(c *cluster.Cluster) *Registry {
	return &Registry{Cluster: c, ByID: map[string]*Storage{}}
}

func (s *Registry) Seed(w world.Storage) error {
	settings := conf.Section{"content": strings.Join(w.Content, ","), "path": w.Path, "nodes": strings.Join(w.Hosts, ",")}
	maps.Copy(settings, w.Settings)
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	if w.Shared {
		settings["shared"] = "1"
	}
	if w.Disabled {
		settings["disable"] = "1"
	}
	st, err := s.Add(w.ID, w.Type, settings, w.SizeGiB)
	if err != nil {
		return err
	}
	for _, v := range w.Volumes {
		ref, err := st.parse(v.Name)
		if err != nil {
			return err
		}
		for _, h := range s.Cluster.Hosts {
			if v.Host != "" && v.Host != h.Name {
				continue
			}
			if err := ref.Seed(h, cmp.Or(v.SizeBytes, int64(len(v.Data))), v.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Registry) Add(id, kind string, settings conf.Section, sizeGiB int) (*Storage, error) {
	p, ok := plugins[kind]
	if !ok {
		return nil, reply.Fail("unsupported storage type '%s'", kind)
	}
	if kind == "dir" && settings["path"] == "" {
		return nil, reply.Fail("missing value for required option 'path'")
	}
	if p.FileBased {
		settings["path"] = cmp.Or(settings["path"], "/mnt/pve/"+id)
	}
	if p.alwaysShared {
		settings["shared"] = "1"
	}
	settings["content"] = cmp.Or(settings["content"], "images")
	st := &Storage{ID: id, Kind: kind, plugin: p, Settings: settings, Capacity: int64(cmp.Or(sizeGiB, 2048)) * conf.GiB, Images: map[imageKey]*Image{}}
	if err := s.activate(st); err != nil {
		return nil, err
	}
	s.ByID[id] = st
	return st, nil
}

// activate checks the content types and makes their directories. The first host holds a shared
// storage's, and the others link to it.
func (s *Registry) activate(st *Storage) error {
	for _, content := range param.Split(st.Settings["content"]) {
		if isDisk := content == "images" || content == "rootdir"; (isDisk && st.Kind == "cephfs") || (!isDisk && !st.FileBased) {
			return reply.Fail("storage does not support content type '%s'", content)
		}
	}
	if !st.FileBased {
		return nil
	}
	for i, h := range s.Cluster.Hosts {
		mount := h.LocalPath(st.Settings["path"])
		if err := os.MkdirAll(filepath.Dir(mount), 0o755); err != nil {
			return err
		}
		if i > 0 && st.Shared() {
			if err := os.Symlink(s.Cluster.Hosts[0].LocalPath(st.Settings["path"]), mount); err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
		}
		for _, content := range param.Split(st.Settings["content"]) {
			if err := os.MkdirAll(h.LocalPath(st.dir(content)), 0o755); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Registry) Find(id string) (*Storage, error) {
	if st := s.ByID[id]; st != nil {
		return st, nil
	}
	return nil, reply.Fail("storage '%s' does not exist", id)
}

func (s *Registry) FindEnabled(id string, h *cluster.Host) (*Storage, error) {
	st, err := s.Find(id)
	if err != nil {
		return nil, err
	}
	return st, st.CheckEnabled(h)
}

// FindForImages finds a storage on which a host can put a disk.
func (s *Registry) FindForImages(id string, h *cluster.Host) (*Storage, error) {
	st, err := s.FindEnabled(id, h)
	if err != nil {
		return nil, err
	}
	return st, st.CheckHoldsImages()
}

func (s *Registry) Remove(id string) {
	delete(s.ByID, id)
	for _, pool := range s.Cluster.Access.Pools {
		delete(pool.Storages, id)
	}
	s.Cluster.Access.Revoke(func(e acl.Entry) bool { return e.Path == "/storage/"+id })
}

// Open finds a volume that the host can reach.
func (s *Registry) Open(j *task.Job, volid string) (Volume, *Image, error) {
	ref, err := s.ParseVolume(volid)
	if err == nil {
		err = ref.CheckEnabled(j.Host)
	}
	if err != nil {
		return ref, nil, err
	}
	if img := ref.Image(j.Host); img != nil {
		return ref, img, nil
	}
	return ref, nil, ref.missingError()
}

// CheckVolumeAccess decides who may use a volume. vmid is the VM that would use it, or 0.
func (s *Registry) CheckVolumeAccess(j *task.Job, vmid int, volid string) error {
	if strings.HasPrefix(volid, "/") {
		if j.User != acl.Root {
			return reply.Fail("Only root can pass arbitrary filesystem paths. at /usr/share/perl5/PVE/Storage.pm line 651.")
		}
		return nil
	}
	ref, err := s.ParseVolume(volid)
	if err != nil {
		return err
	}
	switch path := "/storage/" + ref.ID; {
	case j.May(path, "Datastore.Allocate"), ref.Content == "images" && ref.Owner == vmid:
		return nil
	case ref.Content == "images":
		return reply.FirstError(j.Require(path, "Datastore.Audit"), j.Require(acl.VMPath(ref.Owner), "VM.Config.Disk"))
	case ref.Content != "snippets":
		return j.Require(path, "Datastore.AllocateSpace", "Datastore.Audit")
	}
	return reply.Fail("missing privileges to access %s", volid)
}

func (s *Registry) ParseVolume(volid string) (Volume, error) {
	id, name, ok := strings.Cut(volid, ":")
	if !ok {
		return Volume{}, reply.Fail("unable to parse volume ID '%s'", volid)
	}
	st, err := s.Find(id)
	if err != nil {
		return Volume{}, err
	}
	return st.parse(name)
}

// Routes lists the operations.
func (s *Registry) Routes() []api.Route {
	handlers := &handlers{s}
	return slices.Concat(handlers.storageRoutes(), handlers.contentRoutes(), handlers.uploadRoutes(), handlers.downloadRoutes())
}
