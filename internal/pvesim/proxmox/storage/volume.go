package storage

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/guest"
)

// Image is a disk. Only a small one that came from a file has its bytes.
type Image struct {
	Size int64
	Base string // the name of the image that it is linked to
	// LinkSize is set once an RBD base image has grown. Linked clones come from its snapshot __base__, which has not.
	LinkSize int64
	Data     []byte
	Backing  BackingFile
	created  time.Time
	OS       *InstalledOS // what a guest has made of it
	// Snapshots has the oldest first.
	Snapshots []imageSnapshot
}

// imageKey has no host on a shared storage.
type imageKey struct{ host, Name string }

// Volume is a parsed volume id. The volume need not exist.
type Volume struct {
	*Storage
	Content, Name, Base, Format string
	Owner                       int
}

const maxBytesInMemory = 16 * param.MiB

var (
	fileImageName  = regexp.MustCompile(`^(?:(\d+/base-[^/\s]+)/)?((\d+)/[^/\s]+\.(raw|qcow2|vmdk))$`)
	blockImageName = regexp.MustCompile(`^(?:(base-\d+-[^/\s]+)/)?((?:vm|base)-(\d+)-[^/\s]+)$`)
	fileNames      = map[string]*regexp.Regexp{
		"iso":      regexp.MustCompile(`^[^/]+\.(?i:iso|img)$`),
		"vztmpl":   regexp.MustCompile(`^[^/]+\.tar(\.(gz|xz|zst|bz2))?$`),
		"import":   regexp.MustCompile(`^[a-zA-Z0-9\-.+=_]+\.(ova|qcow2|raw|vmdk)$`),
		"snippets": regexp.MustCompile(`^[^/]*[^/.][^/]*$`),
	}
)

func (st *Storage) parse(name string) (Volume, error) {
	if st.names != nil && st.names.pattern.MatchString(name) {
		return Volume{st, "images", name, "", "raw", st.names.owner(name)}, nil
	}
	if m := blockImageName.FindStringSubmatch(name); m != nil && !st.FileBased && st.Kind != "iscsi" {
		format := "raw"
		if st.Kind == "lvm" && strings.HasSuffix(name, ".qcow2") {
			format = "qcow2"
		}
		return Volume{st, "images", m[2], m[1], format, param.Atoi(m[3])}, nil
	}
	if m := fileImageName.FindStringSubmatch(name); m != nil && st.FileBased {
		return Volume{st, "images", m[2], m[1], m[4], param.Atoi(m[3])}, nil
	}
	content, file, _ := strings.Cut(name, "/")
	if pattern := fileNames[content]; pattern != nil && st.FileBased && pattern.MatchString(file) {
		ref := Volume{Storage: st, Content: content, Name: name, Format: "raw"}
		if content == "import" {
			ref.Format = filepath.Ext(file)[1:]
		}
		return ref, nil
	}
	return Volume{}, reply.Fail("unable to parse %s volume name '%s'", st.label, name)
}

func (r Volume) VolID() string {
	if r.Base != "" {
		return r.ID + ":" + r.Base + "/" + r.Name
	}
	return r.ID + ":" + r.Name
}

func (r Volume) FileName() string { return filepath.Base(r.Name) }
func (r Volume) IsBase() bool {
	return r.Content == "images" && strings.HasPrefix(r.FileName(), "base-")
}

// Path is the volume as its host names it.
func (r Volume) Path() string {
	switch {
	case r.FileBased && r.Content == "images":
		return filepath.Join(r.dir("images"), r.Name)
	case r.FileBased:
		return filepath.Join(r.dir(r.Content), r.FileName())
	case r.Kind == "rbd":
		return "rbd:" + r.poolName() + "/" + r.Name + ":conf=/etc/pve/ceph.conf:id=admin:keyring=/etc/pve/priv/ceph/" + r.ID + ".keyring"
	case r.Kind == "zfspool":
		return "/dev/zvol/" + r.poolName() + "/" + r.Name
	}
	return "/dev/" + r.poolName() + "/" + r.Name
}

func (st *Storage) poolName() string {
	return cmp.Or(st.Settings["vgname"], st.Settings["pool"], st.ID)
}

func (st *Storage) key(h *cluster.Host, name string) imageKey {
	if st.Shared() {
		return imageKey{"", name}
	}
	return imageKey{h.Name, name}
}

// List returns the images that a host sees.
func (st *Storage) List(h *cluster.Host) (refs []Volume) {
	for key, img := range st.Images {
		if ref, err := st.parse(key.Name); err == nil && key == st.key(h, key.Name) {
			ref.Base = img.Base
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, func(a, b Volume) int { return cmp.Compare(a.Name, b.Name) })
	return refs
}

// Image returns nil when the volume does not exist. A file is read as an image.
func (r Volume) Image(h *cluster.Host) *Image {
	if r.Content == "images" {
		return r.Images[r.key(h, r.Name)]
	}
	return ReadImage(h.LocalPath(r.Path()), r.Format)
}

func (r Volume) missingError() error {
	switch r.label {
	case "rbd":
		return reply.Fail("rbd error: rbd: error opening image %s: (2) No such file or directory", r.Name)
	case "lvm":
		return reply.Fail("no such logical volume %s/%s", r.poolName(), r.Name)
	}
	return reply.Fail("volume '%s' does not exist", r.VolID())
}

// sizeError is what asking for its size gives.
func (r Volume) sizeError() error {
	switch r.label {
	case "rbd":
		return r.missingError()
	case "lvm":
		return reply.Fail(`can't get size of '%s':   Failed to find logical volume "%s/%s"`, r.Path(), r.poolName(), r.Name)
	}
	return reply.Fail("volume_size_info on '%s' failed - no format", r.VolID())
}

func (r Volume) used(img *Image) int64 {
	if r.Thick {
		return img.Size
	}
	return min(img.Size, 256*param.MiB)
}

// InstalledOS is what a guest has written to its boot disk. cloud-init changes it only for a new instance id.
type InstalledOS struct {
	InstallID, InstanceID, Hostname string
	NetworkConfig                   []byte
	Bootstrapped                    bool
	System                          guest.System
}

// BackingFile holds the bytes of a disk that is too large for memory. Nothing writes to it, so
// all copies of the disk share it. The zero value is a disk without bytes.
type BackingFile struct{ Path, Format string }

// imageSnapshot is an image as it once was.
type imageSnapshot struct {
	name    string
	Size    int64
	Data    []byte
	Backing BackingFile
	os      *InstalledOS
}

func (r Volume) HasFeature(feature string, ofSnapshot bool) bool {
	switch feature {
	case "snapshot":
		return !r.IsBase() && (!r.Thick && !r.FileBased || r.rawOnly || r.Format == "qcow2")
	case "clone":
		return r.LinkedClones && (r.IsBase() || (ofSnapshot && (r.Kind == "rbd" || r.Kind == "lvmthin")))
	}
	return !ofSnapshot || (r.label != "zfs" && r.HasFeature("snapshot", false))
}

// copied keeps a guest's later writes out of a snapshot.
func (s *InstalledOS) copied() *InstalledOS {
	if s == nil {
		return nil
	}
	same := *s
	return &same
}

func (img *Image) snapshotIndex(name string) int {
	return slices.IndexFunc(img.Snapshots, func(s imageSnapshot) bool { return s.name == name })
}

func (s *Registry) SnapshotVolume(j *task.Job, volid, name string) error {
	ref, img, err := s.Open(j, volid)
	if err != nil {
		return err
	}
	if img.snapshotIndex(name) >= 0 && !ref.FileBased {
		return reply.Fail("snapshot '%s' of '%s' already exists", name, volid)
	}
	img.Snapshots = append(img.Snapshots, imageSnapshot{name, img.Size, img.Data, img.Backing, img.OS.copied()})
	return nil
}

func (s *Registry) OpenSnapshot(j *task.Job, volid, name string) (*Image, int, error) {
	_, img, err := s.Open(j, volid)
	if err != nil {
		return nil, 0, err
	}
	i := img.snapshotIndex(name)
	if i < 0 {
		return nil, 0, reply.Fail("snapshot '%s' does not exist on '%s'", name, volid)
	}
	return img, i, nil
}

func (s *Registry) DeleteVolumeSnapshot(j *task.Job, volid, name string) error {
	img, i, err := s.OpenSnapshot(j, volid, name)
	if err == nil {
		img.Snapshots = slices.Delete(img.Snapshots, i, i+1)
	}
	return err
}

// CheckVolumeRollback objects only on ZFS and volume chains. Other storages fail later, with the VM stopped and locked.
func (s *Registry) CheckVolumeRollback(j *task.Job, volid, name string) error {
	if ref, err := s.ParseVolume(volid); err != nil || ref.label != "zfs" && !ref.HasVolumeChain() {
		return err
	}
	img, i, err := s.OpenSnapshot(j, volid, name)
	if err != nil {
		return reply.Fail("can't rollback, %v", err)
	}
	if i != len(img.Snapshots)-1 {
		return reply.Fail("can't rollback, '%s' is not most recent snapshot on '%s'", name, volid)
	}
	return nil
}

func (s *Registry) RollBackVolume(j *task.Job, volid, name string) error {
	img, i, err := s.OpenSnapshot(j, volid, name)
	if err == nil {
		was := img.Snapshots[i]
		img.Size, img.Data, img.Backing, img.OS = was.Size, was.Data, was.Backing, was.os.copied()
	}
	return err
}
