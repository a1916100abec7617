package pvesim

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

// storage is an entry of storage.cfg with its disk images. Its other content is real files.
type storage struct {
	id, kind string
	plugin
	settings config
	capacity int64
	images   map[imageKey]*image
}

// plugin is how a type of storage behaves.
type plugin struct {
	files        bool // holds files of any format, not raw block devices
	alwaysShared bool
	links        bool // can make linked clones
	namesBase    bool // a linked clone's name holds its base's, which must then outlive it
	thick        bool
	granule      int64  // sizes are rounded up to it
	noun         string // its name in messages
}

var plugins = map[string]plugin{
	"dir":     {files: true, links: true, namesBase: true, granule: 512, noun: "directory"},
	"nfs":     {files: true, links: true, namesBase: true, granule: 512, noun: "directory", alwaysShared: true},
	"cephfs":  {files: true, granule: 512, noun: "directory", alwaysShared: true},
	"lvmthin": {links: true, granule: 4 * mib, noun: "lvm"},
	"lvm":     {thick: true, granule: 4 * mib, noun: "lvm"},
	"rbd":     {links: true, namesBase: true, granule: mib, noun: "rbd", alwaysShared: true},
	"zfspool": {links: true, namesBase: true, granule: mib, noun: "zfs"},
}

var contentDirs = map[string]string{
	"images": "images", "iso": "template/iso", "vztmpl": "template/cache", "backup": "dump",
	"snippets": "snippets", "import": "import", "rootdir": "private",
}

func (s *Server) addStorage(id, kind string, settings config, sizeGiB int) (*storage, error) {
	p, ok := plugins[kind]
	if !ok {
		return nil, fail("unsupported storage type '%s'", kind)
	}
	if kind == "dir" && settings["path"] == "" {
		return nil, fail("missing value for required option 'path'")
	}
	if p.files {
		settings["path"] = cmp.Or(settings["path"], "/mnt/pve/"+id)
	}
	if p.alwaysShared {
		settings["shared"] = "1"
	}
	settings["content"] = cmp.Or(settings["content"], "images")
	st := &storage{id: id, kind: kind, plugin: p, settings: settings, capacity: int64(cmp.Or(sizeGiB, 2048)) * gib, images: map[imageKey]*image{}}
	if err := s.activate(st); err != nil {
		return nil, err
	}
	s.storages[id] = st
	return st, nil
}

// activate checks the content types and makes their directories. The first host holds a shared
// storage's, and the others link to it.
func (s *Server) activate(st *storage) error {
	for _, content := range param.Split(st.settings["content"]) {
		if isDisk := content == "images" || content == "rootdir"; (isDisk && st.kind == "cephfs") || (!isDisk && !st.files) {
			return fail("storage does not support content type '%s'", content)
		}
	}
	if !st.files {
		return nil
	}
	for i, h := range s.hosts {
		mount := h.file(st.settings["path"])
		if err := os.MkdirAll(filepath.Dir(mount), 0o755); err != nil {
			return err
		}
		if i > 0 && st.shared() {
			if err := os.Symlink(s.hosts[0].file(st.settings["path"]), mount); err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
		}
		for _, content := range param.Split(st.settings["content"]) {
			if err := os.MkdirAll(h.file(st.dir(content)), 0o755); err != nil {
				return err
			}
		}
	}
	return nil
}

// file is where a path of the host really lies. It cannot lead out of the host's root.
func (h *host) file(path string) string { return filepath.Join(h.Root, filepath.Clean("/"+path)) }

func (st *storage) dir(content string) string {
	sub := contentDirs[content]
	for _, override := range param.Split(st.settings["content-dirs"]) {
		if dir, ok := strings.CutPrefix(override, content+"="); ok {
			sub = dir
		}
	}
	return filepath.Join(st.settings["path"], sub)
}

func (st *storage) shared() bool { return st.settings.flag("shared") }

func (st *storage) holds(content string) bool {
	return slices.Contains(param.Split(st.settings["content"]), content)
}

func (st *storage) checkEnabled(h *host) error {
	if st.settings.flag("disable") {
		return fail("storage '%s' is disabled", st.id)
	}
	if hosts := param.Split(st.settings["nodes"]); len(hosts) > 0 && !slices.Contains(hosts, h.Name) {
		return fail("storage '%s' is not available on node '%s'", st.id, h.Name)
	}
	return nil
}

func (st *storage) checkHoldsImages() error {
	if !st.holds("images") {
		return badParam("storage", "storage '%s' does not support vm images", st.id)
	}
	return nil
}

func (s *Server) findStorage(id string) (*storage, error) {
	if st := s.storages[id]; st != nil {
		return st, nil
	}
	return nil, fail("storage '%s' does not exist", id)
}

func (s *Server) enabledStorage(id string, h *host) (*storage, error) {
	st, err := s.findStorage(id)
	if err != nil {
		return nil, err
	}
	return st, st.checkEnabled(h)
}

// imageStorage finds a storage on which a host can put a disk.
func (s *Server) imageStorage(id string, h *host) (*storage, error) {
	st, err := s.enabledStorage(id, h)
	if err != nil {
		return nil, err
	}
	return st, st.checkHoldsImages()
}

// format picks the wanted format if the storage has it.
func (st *storage) format(wanted string) string {
	switch {
	case st.files:
		return cmp.Or(wanted, st.settings["format"], "raw")
	case st.chained() && wanted != "raw":
		return "qcow2"
	}
	return "raw"
}

// chained tells whether it is LVM that keeps qcow2 in its volumes, and so has snapshots.
func (st *storage) chained() bool {
	return st.kind == "lvm" && st.settings.flag("snapshot-as-volume-chain")
}

func (st *storage) round(size int64) int64 { return (size + st.granule - 1) / st.granule * st.granule }

func (st *storage) used(h *host) (used int64) {
	for _, ref := range st.list(h) {
		used += ref.used(ref.find(h))
	}
	return used
}
