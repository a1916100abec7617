package state

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
)

// Told is what the guest was told that Record.CloudInit and Record.Revision do not cover.
// It is never edited, since copies of a Record share it.
type Told struct {
	// Layout is spec.Node.GuestLayout, and Empty is spec.Node.EmptyLists.
	Layout map[string]string `json:"layout,omitempty"`
	Empty  []string          `json:"empty,omitempty"`
	// Occupied has the paths that the running guest had files in, and that only a first boot can mount a disk at.
	Occupied []string `json:"occupied,omitempty"`
}

func toldBy(desired spec.Node) *Told {
	return &Told{Layout: desired.GuestLayout(), Empty: desired.EmptyLists()}
}

// assumeTold gives a record without Told that of the spec last applied, so that only an edit outdates the node.
func (r *Record) assumeTold(before spec.Node) {
	if r.Told == nil {
		before.Layout = spec.Layout{Networks: r.Applied.Networks}
		r.Told = toldBy(before)
	}
}

// untold names the attributes that the guest was told otherwise.
func (r Record) untold(desired spec.Node) (names []string) {
	if r.Told == nil {
		return nil
	}
	if !desired.LayoutUndecided {
		names = slices.DeleteFunc(Digests(desired.GuestLayout()).changedSince(r.Told.layout()), func(name string) bool {
			return desired.Networks == nil && strings.HasPrefix(name, "networks") // It keeps the NICs that it has.
		})
	}
	if desired.CloudInit.Revision == "" || r.Revision == "" {
		names = append(names, r.emptiedOrFilled(desired)...)
	}
	return names
}

// layout is never nil.
func (t *Told) layout() Digests {
	layout := Digests{}
	maps.Copy(layout, t.Layout)
	return layout
}

// emptiedOrFilled names the lists that have become empty, or are no longer.
func (r Record) emptiedOrFilled(desired spec.Node) []string {
	if r.Told == nil || desired.CloudInit.Undecided {
		return nil
	}
	was, now := r.Told.Empty, desired.EmptyLists()
	return slices.DeleteFunc(slices.Concat(was, now), func(name string) bool { return slices.Contains(was, name) && slices.Contains(now, name) })
}

// NewMounts returns the disks that a running guest can be asked to mount. It cannot move one, nor take one away.
func (r Record) NewMounts(desired spec.Node) []cloudinit.Mount {
	if r.Told == nil || desired.LayoutUndecided {
		return nil
	}
	return slices.DeleteFunc(desired.Mounts(), func(m cloudinit.Mount) bool {
		inUse := slices.Contains(slices.Collect(maps.Values(r.Told.Layout)), m.Path)
		return r.MountOf(m.Serial) != "" || inUse || slices.Contains(r.Told.Occupied, m.Path)
	})
}

// MountOf returns where the guest mounts a data disk, if it does.
func (r Record) MountOf(name string) string {
	if r.Told == nil {
		return ""
	}
	return r.Told.Layout[spec.MountAttribute(name)]
}

// WithKeptDisks returns the spec for a rebuild's seed, which names the disks that the old boot disk mounted.
func (r Record) WithKeptDisks(desired spec.Node) spec.Node {
	desired.CloudInit.KeptDisks = slices.DeleteFunc(slices.Collect(maps.Keys(desired.DataDisks)), func(name string) bool { return r.MountOf(name) == "" })
	return desired
}

// NoteOccupied records that a path has to wait for a rebuild.
func (r *Record) NoteOccupied(path string) {
	told := *r.Told
	told.Occupied = append(slices.Clone(told.Occupied), path)
	r.Told = &told
}

// noteTold records an edit in place.
func (r *Record) noteTold(edit GuestEdit, desired spec.Node) {
	if r.Told == nil {
		return
	}
	told := Told{r.Told.layout(), slices.Clone(r.Told.Empty), r.Told.Occupied}
	switch edit {
	case Keys:
		told.Empty = slices.DeleteFunc(told.Empty, Keys.isInput)
		if slices.ContainsFunc(desired.EmptyLists(), Keys.isInput) {
			told.Empty = append(told.Empty, string(Keys))
		}
	case Mounts:
		for _, mount := range r.NewMounts(desired) {
			told.Layout[spec.MountAttribute(mount.Serial)] = mount.Path
		}
	case TimeServers:
	}
	r.Told = &told
}

// DropNICs takes the addresses from the NICs that an edit has removed. The guest may be using those, as for
// a mounted volume, so they stay until a rebuild has drained it.
func (r *Record) DropNICs(have proxmox.Settings, was, now []spec.Network) proxmox.Settings {
	want := proxmox.Settings{}
	for i := len(now); i < len(was) && spec.RebuildFollows(was, now); i++ {
		if mac := have.NIC(i).MAC(); mac != "" {
			want["ipconfig"+strconv.Itoa(i)] = ""
			r.DroppedNICs = append(slices.Clone(r.DroppedNICs), mac)
		}
	}
	return want
}

// NICRemovals returns the settings with which a rebuild detaches the dropped NICs.
func (n *Node) NICRemovals(have proxmox.Settings) proxmox.Settings {
	want := proxmox.Settings{}
	for _, nic := range have.NICs() {
		if nic.Index >= len(n.Spec.Networks) && slices.Contains(n.Record.DroppedNICs, nic.MAC()) {
			want["net"+strconv.Itoa(nic.Index)] = ""
		}
	}
	return want
}
