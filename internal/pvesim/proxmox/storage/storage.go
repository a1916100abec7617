// Package storage keeps the storages and their volumes, and serves their configs, content, uploads and downloads.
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
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/world"
)

// Storage is an entry of storage.cfg with its disk images. Its other content is real files.
type Storage struct {
	ID, Kind string
	plugin
	Settings param.Section
	Capacity int64
	Images   map[imageKey]*Image
	// LateLooks is how often each other host misses a new volume. See Open.
	LateLooks int
	fresh     map[string]*freshVolume
}

// plugin is how a type of storage behaves.
type plugin struct {
	FileBased       bool // holds files of any format, not raw block devices
	alwaysShared    bool
	LinkedClones    bool // can make linked clones
	BaseInCloneName bool // a linked clone's name holds its base's, which must then outlive it
	Thick           bool
	rawOnly         bool    // keeps files, but no qcow2
	names           *naming // its own way to name disks, if it has one
	sizeUnit        int64   // sizes are rounded up to it
	label           string  // its name in messages
}

var plugins = map[string]plugin{
	"dir":     {FileBased: true, LinkedClones: true, BaseInCloneName: true, sizeUnit: 512, label: "directory"},
	"nfs":     {FileBased: true, LinkedClones: true, BaseInCloneName: true, sizeUnit: 512, label: "directory", alwaysShared: true},
	"cifs":    {FileBased: true, LinkedClones: true, BaseInCloneName: true, sizeUnit: 512, label: "directory", alwaysShared: true},
	"btrfs":   {FileBased: true, LinkedClones: true, rawOnly: true, sizeUnit: 512, label: "directory"},
	"zfs":     {LinkedClones: true, BaseInCloneName: true, sizeUnit: param.MiB, label: "zfs", alwaysShared: true},
	"iscsi":   {Thick: true, names: &lunNames, sizeUnit: 512, label: "iscsi", alwaysShared: true},
	"drbd":    {names: &linstorNames, sizeUnit: 4 * param.MiB, label: "PVE", alwaysShared: true},
	"custom":  {names: &customNames, sizeUnit: param.MiB, label: "custom"},
	"cephfs":  {FileBased: true, sizeUnit: 512, label: "directory", alwaysShared: true},
	"lvmthin": {LinkedClones: true, sizeUnit: 4 * param.MiB, label: "lvm"},
	"lvm":     {Thick: true, sizeUnit: 4 * param.MiB, label: "lvm"},
	"rbd":     {LinkedClones: true, BaseInCloneName: true, sizeUnit: param.MiB, label: "rbd", alwaysShared: true},
	"zfspool": {LinkedClones: true, BaseInCloneName: true, sizeUnit: param.MiB, label: "zfs"},
}

var contentDirs = map[string]string{
	"images": "images", "iso": "template/iso", "vztmpl": "template/cache", "backup": "dump",
	"snippets": "snippets", "import": "import", "rootdir": "private",
}

func (st *Storage) dir(content string) string {
	sub := contentDirs[content]
	for _, override := range param.Split(st.Settings["content-dirs"]) {
		if dir, ok := strings.CutPrefix(override, content+"="); ok {
			sub = dir
		}
	}
	return filepath.Join(st.Settings["path"], sub)
}

func (st *Storage) Shared() bool { return st.Settings.Flag("shared") }

func (st *Storage) Holds(content string) bool {
	return slices.Contains(param.Split(st.Settings["content"]), content)
}

func (st *Storage) CheckEnabled(h *cluster.Host) error {
	if st.Settings.Flag("disable") {
		return reply.Fail("storage '%s' is disabled", st.ID)
	}
	if hosts := param.Split(st.Settings["nodes"]); len(hosts) > 0 && !slices.Contains(hosts, h.Name) {
		return reply.Fail("storage '%s' is not available on node '%s'", st.ID, h.Name)
	}
	return nil
}

func (st *Storage) CheckHoldsImages() error {
	if !st.Holds("images") {
		return reply.BadParam("storage", "storage '%s' does not support vm images", st.ID)
	}
	return nil
}

// Format picks the wanted format if the storage has it.
func (st *Storage) Format(wanted string) string {
	switch {
	case st.FileBased && !st.rawOnly:
		return cmp.Or(wanted, st.Settings["format"], "raw")
	case st.HasVolumeChain() && wanted != "raw":
		return "qcow2"
	}
	return "raw"
}

// HasVolumeChain tells whether it is LVM that keeps qcow2 in its volumes, and so has snapshots.
func (st *Storage) HasVolumeChain() bool {
	return st.Kind == "lvm" && st.Settings.Flag("snapshot-as-volume-chain")
}

func (st *Storage) Round(size int64) int64 {
	return (size + st.sizeUnit - 1) / st.sizeUnit * st.sizeUnit
}

func (st *Storage) Used(h *cluster.Host) (used int64) {
	for _, ref := range st.List(h) {
		used += ref.used(ref.Image(h))
	}
	return used
}

// Registry is storage.cfg.
type Registry struct {
	Cluster *cluster.Cluster

	ByID map[string]*Storage
}

func (s *Registry) Seed(w world.Storage) error {
	settings := param.Section{"content": strings.Join(w.Content, ","), "path": w.Path, "nodes": strings.Join(w.Hosts, ",")}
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

func (s *Registry) Add(id, kind string, settings param.Section, sizeGiB int) (*Storage, error) {
	p, ok := plugins[kind]
	if !ok {
		return nil, reply.Fail("unsupported storage type '%s'", kind)
	}
	if (kind == "dir" || kind == "btrfs") && settings["path"] == "" {
		return nil, reply.Fail("missing value for required option 'path'")
	}
	if p.FileBased {
		settings["path"] = cmp.Or(settings["path"], "/mnt/pve/"+id)
	}
	if p.alwaysShared {
		settings["shared"] = "1"
	}
	settings["content"] = cmp.Or(settings["content"], "images")
	st := &Storage{ID: id, Kind: kind, plugin: p, Settings: settings, Capacity: int64(cmp.Or(sizeGiB, 2048)) * param.GiB, Images: map[imageKey]*Image{}, fresh: map[string]*freshVolume{}}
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

// Open finds a volume that the host can reach, and already sees.
func (s *Registry) Open(j *task.Job, volid string) (Volume, *Image, error) {
	ref, err := s.ParseVolume(volid)
	if err == nil {
		err = ref.CheckEnabled(j.Host)
	}
	if err != nil {
		return ref, nil, err
	}
	if img := ref.Image(j.Host); img != nil && !ref.isLate(j.Host) {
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
	case j.May(path, "Datastore.Allocate"), ref.Content == "images" && ref.Owner == vmid && vmid != 0:
		return nil
	case ref.Content == "images" && ref.Owner == 0:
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
