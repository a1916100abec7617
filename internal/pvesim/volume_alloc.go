package pvesim

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// imageRef names an image of a VM. Only files, and qcow2 on LVM, carry their format in their name.
func (st *storage) imageRef(owner int, stem, format string) volumeRef {
	ref := volumeRef{storage: st, content: "images", name: stem, format: format, owner: owner}
	if st.files {
		ref.name = fmt.Sprintf("%d/%s.%s", owner, stem, format)
	} else if format == "qcow2" {
		ref.name = strings.TrimSuffix(stem, ".qcow2") + ".qcow2"
	}
	return ref
}

var diskNumber = regexp.MustCompile(`^(?:vm|base)-\d+-disk-(\d+)`)

// nextDisk names the owner's first free vm-ID-disk-N.
func (st *storage) nextDisk(h *host, owner int, format string) volumeRef {
	taken := map[int]bool{}
	for _, ref := range st.list(h) {
		if m := diskNumber.FindStringSubmatch(ref.leaf()); m != nil && ref.owner == owner {
			taken[atoi(m[1])] = true
		}
	}
	n := 0
	for taken[n] {
		n++
	}
	return st.imageRef(owner, fmt.Sprintf("vm-%d-disk-%d", owner, n), format)
}

// allocation asks for a new image. Without a stem it gets the owner's next disk name.
type allocation struct {
	owner              int
	stem, format, base string
	size               int64
	data               []byte
	backing            backingFile
}

func (j *job) allocate(st *storage, a allocation) (ref volumeRef, err error) {
	if err := st.checkEnabled(j.host); err != nil {
		return ref, err
	}
	if a.format != st.format(a.format) && st.kind != "rbd" {
		return ref, st.unsupported(a.format)
	}
	err = j.lockStorage(st, func() error {
		if ref = st.imageRef(a.owner, a.stem, st.format(a.format)); a.stem == "" {
			ref = st.nextDisk(j.host, a.owner, st.format(a.format))
		}
		if ref.find(j.host) != nil {
			return ref.exists()
		}
		if free := st.capacity - st.used(j.host); st.thick && a.size > free {
			return fail("not enough free space (%d < %d)", free, a.size/1024)
		}
		ref.base = a.base
		st.images[st.key(j.host, ref.name)] = &image{size: st.round(a.size), base: a.base, data: a.data, backing: a.backing, created: time.Now()}
		return nil
	})
	return ref, err
}

func (st *storage) unsupported(format string) error {
	if st.kind == "lvmthin" {
		return fail("unsupported format '%s' at /usr/share/perl5/PVE/Storage/LvmThinPlugin.pm line 1.", format)
	}
	return fail("unsupported format '%s'", format)
}

func (r volumeRef) exists() error {
	switch r.noun {
	case "lvm":
		return fail(`lvcreate '%s/%s' error:   Logical Volume "%[2]s" already exists in volume group "%[1]s"`, r.group(), r.name)
	case "rbd":
		return fail("rbd create '%s' error: %s 7f0000000640 -1 librbd: rbd image %[1]s already exists", r.name, time.Now().Format("2006-01-02T15:04:05.000-0700"))
	case "zfs":
		return fail("zfs error: cannot create '%s/%s': dataset already exists", r.group(), r.name)
	}
	return fail("disk image '%s' already exists", r.path())
}

func (r volumeRef) hasLinkedClones(h *host) bool {
	return slices.ContainsFunc(r.list(h), func(other volumeRef) bool { return other.base == r.name })
}

// free removes a volume. A missing file is only logged; a missing block device is an error.
func (j *job) free(r volumeRef) error {
	if err := r.checkEnabled(j.host); err != nil {
		return err
	}
	return j.lockStorage(r.storage, func() error {
		if r.hasLinkedClones(j.host) {
			return fail("base volume '%s' is still in use by linked clones", r.name)
		}
		switch {
		case r.content != "images" && os.Remove(j.host.file(r.path())) == nil:
		case r.content == "images" && r.find(j.host) != nil:
			r.discard(j.host)
		case r.files:
			j.log("disk image '%s' does not exist", r.path())
		case r.kind == "rbd":
			return r.missing()
		case r.kind == "zfspool":
			return fail("zfs error: cannot open '%s/%s': dataset does not exist", r.group(), r.name)
		}
		return nil
	})
}

func (r volumeRef) discard(h *host) { delete(r.images, r.key(h, r.name)) }

// move gives an image another name, storage or host.
func (r volumeRef) move(from *host, to volumeRef, h *host) {
	img := r.find(from)
	r.discard(from)
	to.images[to.key(h, to.name)] = img
}

// fresh is the images that an operation has made so far, to be dropped if it fails.
type fresh []volumeRef

func (f fresh) discard(h *host) {
	for _, ref := range f {
		ref.discard(h)
	}
}

// copying is a full copy of a disk.
type copying struct {
	image         *image
	from          string // a path, for messages
	fromFormat    string
	to            *storage
	format        string // wanted; falls back to the source's
	owner         int
	kibsPerSecond int
}

func (j *job) copyImage(c copying, made *fresh) (volumeRef, error) {
	format := c.to.format(cmp.Or(c.format, c.fromFormat))
	if c.format != "" && c.format != format {
		j.log("format '%s' is not supported by the target storage '%s' - using '%s' instead", c.format, c.to.id, format)
	}
	ref, err := j.allocate(c.to, allocation{owner: c.owner, format: format, size: c.image.size, data: c.image.data, backing: c.image.backing})
	if err != nil {
		return ref, err
	}
	*made = append(*made, ref)
	// The RBD plugin rounds whole KiB up to a MiB, so a last odd sector beyond a MiB finds no room.
	if c.to.kind == "rbd" && c.to.round(c.image.size/1024*1024) < c.image.size {
		return ref, fail("copy failed: command '/usr/bin/qemu-img convert -p -n -f %s -O %s %s 'zeroinit:%s'' failed: exit code 1",
			c.fromFormat, format, c.from, ref.path())
	}
	limit := ""
	if c.kibsPerSecond > 0 {
		limit = fmt.Sprintf(" -r %dK", c.kibsPerSecond)
		err = j.pause(j.scaled(time.Duration(c.image.size/1024/int64(c.kibsPerSecond)) * time.Second))
	}
	if err == nil {
		err = j.work()
	}
	if errors.Is(err, errInterrupted) {
		err = fail("copy failed: command '/usr/bin/qemu-img convert -p -n%s -f %s -O %s %s zeroinit:%s' failed: interrupted by signal",
			limit, c.fromFormat, format, c.from, ref.path())
	}
	return ref, err
}
