// Package storage keeps the storages and their volumes, and serves their configs, content, uploads and downloads.
package storage

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// Storage is an entry of storage.cfg with its disk images. Its other content is real files.
type Storage struct {
	ID, Kind string
	plugin
	Settings conf.Section
	Capacity int64
	Images   map[imageKey]*Image
}

// plugin is how a type of storage behaves.
type plugin struct {
	FileBased       bool // holds files of any format, not raw block devices
	alwaysShared    bool
	LinkedClones    bool // can make linked clones
	BaseInCloneName bool // a linked clone's name holds its base's, which must then outlive it
	Thick           bool
	sizeUnit        int64  // sizes are rounded up to it
	label           string // its name in messages
}

var plugins = map[string]plugin{
	"dir":     {FileBased: true, LinkedClones: true, BaseInCloneName: true, sizeUnit: 512, label: "directory"},
	"nfs":     {FileBased: true, LinkedClones: true, BaseInCloneName: true, sizeUnit: 512, label: "directory", alwaysShared: true},
	"cephfs":  {FileBased: true, sizeUnit: 512, label: "directory", alwaysShared: true},
	"lvmthin": {LinkedClones: true, sizeUnit: 4 * conf.MiB, label: "lvm"},
	"lvm":     {Thick: true, sizeUnit: 4 * conf.MiB, label: "lvm"},
	"rbd":     {LinkedClones: true, BaseInCloneName: true, sizeUnit: conf.MiB, label: "rbd", alwaysShared: true},
	"zfspool": {LinkedClones: true, BaseInCloneName: true, sizeUnit: conf.MiB, label: "zfs"},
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
	case st.FileBased:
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
