package storage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

// ImageRef names an image of a VM. Only files, and qcow2 on LVM, carry their format in their name.
func (st *Storage) ImageRef(owner int, stem, format string) Volume {
	ref := Volume{Storage: st, Content: "images", Name: stem, Format: format, Owner: owner}
	if st.FileBased {
		ref.Name = fmt.Sprintf("%d/%s.%s", owner, stem, format)
	} else if format == "qcow2" {
		ref.Name = strings.TrimSuffix(stem, ".qcow2") + ".qcow2"
	}
	return ref
}

var diskNumber = regexp.MustCompile(`^(?:vm|base)-\d+-disk-(\d+)`)

// NextDisk names the owner's first free vm-ID-disk-N.
func (st *Storage) NextDisk(h *cluster.Host, owner int, format string) Volume {
	if st.names != nil {
		return st.ImageRef(owner, st.names.next(owner), format)
	}
	taken := map[int]bool{}
	for _, ref := range st.List(h) {
		if m := diskNumber.FindStringSubmatch(ref.FileName()); m != nil && ref.Owner == owner {
			taken[param.Atoi(m[1])] = true
		}
	}
	n := 0
	for taken[n] {
		n++
	}
	return st.ImageRef(owner, fmt.Sprintf("vm-%d-disk-%d", owner, n), format)
}

// Allocation asks for a new image. Without a stem it gets the owner's next disk name.
type Allocation struct {
	Owner              int
	Name, Format, Base string
	Size               int64
	Data               []byte
	Backing            BackingFile
}

func Allocate(j *task.Job, st *Storage, a Allocation) (ref Volume, err error) {
	if err := st.CheckEnabled(j.Host); err != nil {
		return ref, err
	}
	if st.Kind == "iscsi" {
		return ref, reply.Fail("can't allocate space in iscsi storage")
	}
	if a.Format != st.Format(a.Format) && st.Kind != "rbd" {
		return ref, st.formatError(a.Format)
	}
	err = lockStorage(j, st, func() error {
		if ref = st.ImageRef(a.Owner, a.Name, st.Format(a.Format)); a.Name == "" {
			ref = st.NextDisk(j.Host, a.Owner, st.Format(a.Format))
		}
		if ref.Image(j.Host) != nil {
			return ref.existsError()
		}
		if free := st.Capacity - st.Used(j.Host); st.Thick && a.Size > free {
			return reply.Fail("not enough free space (%d < %d)", free, a.Size/1024)
		}
		ref.Base = a.Base
		ref.noteMade(j.Host)
		st.Images[st.key(j.Host, ref.Name)] = &Image{Size: st.Round(a.Size), Base: a.Base, Data: a.Data, Backing: a.Backing, created: time.Now()}
		return nil
	})
	return ref, err
}

func (st *Storage) formatError(format string) error {
	if st.Kind == "lvmthin" {
		return reply.Fail("unsupported format '%s' at /usr/share/perl5/PVE/Storage/LvmThinPlugin.pm line 1.", format)
	}
	return reply.Fail("unsupported format '%s'", format)
}

func (r Volume) existsError() error {
	switch r.label {
	case "lvm":
		return reply.Fail(`lvcreate '%s/%s' error:   Logical Volume "%[2]s" already exists in volume group "%[1]s"`, r.poolName(), r.Name)
	case "rbd":
		return reply.Fail("rbd create '%s' error: %s 7f0000000640 -1 librbd: rbd image %[1]s already exists", r.Name, time.Now().Format("2006-01-02T15:04:05.000-0700"))
	case "zfs":
		return reply.Fail("zfs error: cannot create '%s/%s': dataset already exists", r.poolName(), r.Name)
	}
	return reply.Fail("disk image '%s' already exists", r.Path())
}

func (r Volume) HasLinkedClones(h *cluster.Host) bool {
	return slices.ContainsFunc(r.List(h), func(other Volume) bool { return other.Base == r.Name })
}

// Free removes a volume. A missing file is only logged; a missing block device is an error.
func Free(j *task.Job, r Volume) error {
	if err := r.CheckEnabled(j.Host); err != nil {
		return err
	}
	return lockStorage(j, r.Storage, func() error {
		if r.HasLinkedClones(j.Host) {
			return reply.Fail("base volume '%s' is still in use by linked clones", r.Name)
		}
		switch {
		case r.Content != "images" && os.Remove(j.Host.LocalPath(r.Path())) == nil:
		case r.Content == "images" && r.Image(j.Host) != nil:
			r.Discard(j.Host)
		case r.FileBased:
			j.Log("disk image '%s' does not exist", r.Path())
		case r.Kind == "rbd":
			return r.missingError()
		case r.Kind == "zfspool":
			return reply.Fail("zfs error: cannot open '%s/%s': dataset does not exist", r.poolName(), r.Name)
		}
		return nil
	})
}

func (r Volume) Discard(h *cluster.Host) { delete(r.Images, r.key(h, r.Name)) }

// Move gives an image another name, storage or host.
func (r Volume) Move(from *cluster.Host, to Volume, h *cluster.Host) {
	img := r.Image(from)
	r.Discard(from)
	to.Images[to.key(h, to.Name)] = img
}

// NewVolumes is the images that an operation has made so far, to be dropped if it fails.
type NewVolumes []Volume

func (f NewVolumes) Discard(h *cluster.Host) {
	for _, ref := range f {
		ref.Discard(h)
	}
}

type CopyRequest struct {
	Image        *Image
	From         string // a path, for messages
	FromFormat   string
	To           *Storage
	Format       string // wanted; falls back to the source's
	Owner        int
	KiBPerSecond int
}

func CopyImage(j *task.Job, c CopyRequest, made *NewVolumes) (Volume, error) {
	format := c.To.Format(cmp.Or(c.Format, c.FromFormat))
	if c.Format != "" && c.Format != format {
		j.Log("format '%s' is not supported by the target storage '%s' - using '%s' instead", c.Format, c.To.ID, format)
	}
	ref, err := Allocate(j, c.To, Allocation{Owner: c.Owner, Format: format, Size: c.Image.Size, Data: c.Image.Data, Backing: c.Image.Backing})
	if err != nil {
		return ref, err
	}
	*made = append(*made, ref)
	// The RBD plugin rounds whole KiB up to a MiB, so a last odd sector beyond a MiB finds no room.
	if c.To.Kind == "rbd" && c.To.Round(c.Image.Size/1024*1024) < c.Image.Size {
		return ref, reply.Fail("copy failed: command '/usr/bin/qemu-img convert -p -n -f %s -O %s %s 'zeroinit:%s'' failed: exit code 1",
			c.FromFormat, format, c.From, ref.Path())
	}
	limit := ""
	if c.KiBPerSecond > 0 {
		limit = fmt.Sprintf(" -r %dK", c.KiBPerSecond)
		err = j.Sleep(j.Scaled(time.Duration(c.Image.Size/1024/int64(c.KiBPerSecond)) * time.Second))
	}
	if err == nil {
		err = j.Work()
	}
	if errors.Is(err, task.ErrInterrupted) {
		err = reply.Fail("copy failed: command '/usr/bin/qemu-img convert -p -n%s -f %s -O %s %s zeroinit:%s' failed: interrupted by signal",
			limit, c.FromFormat, format, c.From, ref.Path())
	}
	return ref, err
}

// lockStorage guards allocating and freeing, which take a small share of a task's time.
func lockStorage(j *task.Job, st *Storage, f func() error) error {
	slow := func() error {
		if err := j.Sleep(j.Options.TaskTime / 100); err != nil {
			return err
		}
		return f()
	}
	if st.Shared() {
		return j.ClusterLock("storage-"+st.ID, slow)
	}
	return j.Flock("/var/lock/pve-manager/pve-storage-"+st.ID, true, task.LockTimeout, slow)
}

// A qcow2 file starts with this, and gives its virtual size at qcow2SizeAt.
const (
	qcow2Magic  = "QFI\xfb"
	qcow2SizeAt = 24
)

// qcow2Header is as much of a qcow2 file as ReadImage looks at.
func qcow2Header(size int64) []byte {
	header := make([]byte, qcow2SizeAt)
	copy(header, qcow2Magic)
	return binary.BigEndian.AppendUint64(header, uint64(size))
}

// ReadImage trusts the declared format, as Proxmox does: a qcow2 file named .raw is raw.
func ReadImage(file, format string) *Image {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil || info.IsDir() {
		return nil
	}
	img := &Image{Size: (info.Size() + 511) / 512 * 512, created: info.ModTime()}
	if format == "qcow2" {
		header := make([]byte, qcow2SizeAt+8)
		if _, err := io.ReadFull(f, header); err != nil || !bytes.HasPrefix(header, []byte(qcow2Magic)) {
			return nil
		}
		img.Size = int64(binary.BigEndian.Uint64(header[qcow2SizeAt:]))
	} else if img.Size <= maxBytesInMemory {
		if img.Data, err = io.ReadAll(f); err != nil {
			return nil
		}
	}
	return img
}

// Seed puts a volume in place, with no lock and no check.
func (r Volume) Seed(h *cluster.Host, size int64, data []byte) error {
	if r.Content == "images" {
		r.Images[r.key(h, r.Name)] = &Image{Size: size, Base: r.Base, Data: data, created: time.Now()}
		return nil
	}
	file := h.LocalPath(r.Path())
	if data == nil && r.Format == "qcow2" {
		data = qcow2Header(size)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(file, data, 0o644); err != nil || data != nil {
		return err
	}
	return os.Truncate(file, size)
}

// KeepFile makes an imported file outlive its volume.
func KeepFile(s *cluster.Cluster, file, format string) (BackingFile, error) {
	kept := BackingFile{filepath.Join(s.TempDir, "backing-"+uuid.NewString()), format}
	return kept, linkOrCopy(file, kept.Path)
}

// linkOrCopy never writes into an existing file, which may back a disk. It copies where a host's
// root is on another file system.
func linkOrCopy(from, to string) error {
	if _ = os.Remove(to); os.Link(from, to) == nil {
		return nil
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	return errors.Join(copyFile(target, from), target.Close())
}

func copyFile(to io.Writer, file string) error {
	source, err := os.Open(file)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, source)
	return errors.Join(err, source.Close())
}
