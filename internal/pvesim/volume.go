package pvesim

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// image is a disk. Only a small one that came from a file has its bytes.
type image struct {
	size int64
	base string // the name of the image that it is linked to
	// linkSize is set once an RBD base image has grown. Linked clones come from its snapshot __base__, which has not.
	linkSize int64
	data     []byte
	backing  backingFile
	created  time.Time
	system   *system // what a guest has made of it
	// snapshots has the oldest first.
	snapshots []imageSnapshot
}

// imageKey has no host on a shared storage.
type imageKey struct{ host, name string }

// volumeRef is a parsed volume id. The volume need not exist.
type volumeRef struct {
	*storage
	content, name, base, format string
	owner                       int
}

const keptBytes = 16 * mib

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

func (s *Server) volumeRef(volid string) (volumeRef, error) {
	id, name, ok := strings.Cut(volid, ":")
	if !ok {
		return volumeRef{}, fail("unable to parse volume ID '%s'", volid)
	}
	st, err := s.findStorage(id)
	if err != nil {
		return volumeRef{}, err
	}
	return st.parse(name)
}

func (st *storage) parse(name string) (volumeRef, error) {
	if m := blockImageName.FindStringSubmatch(name); m != nil && !st.files {
		format := "raw"
		if st.kind == "lvm" && strings.HasSuffix(name, ".qcow2") {
			format = "qcow2"
		}
		return volumeRef{st, "images", m[2], m[1], format, atoi(m[3])}, nil
	}
	if m := fileImageName.FindStringSubmatch(name); m != nil && st.files {
		return volumeRef{st, "images", m[2], m[1], m[4], atoi(m[3])}, nil
	}
	content, file, _ := strings.Cut(name, "/")
	if pattern := fileNames[content]; pattern != nil && st.files && pattern.MatchString(file) {
		ref := volumeRef{storage: st, content: content, name: name, format: "raw"}
		if content == "import" {
			ref.format = filepath.Ext(file)[1:]
		}
		return ref, nil
	}
	return volumeRef{}, fail("unable to parse %s volume name '%s'", st.noun, name)
}

func (r volumeRef) volid() string {
	if r.base != "" {
		return r.id + ":" + r.base + "/" + r.name
	}
	return r.id + ":" + r.name
}

func (r volumeRef) leaf() string { return filepath.Base(r.name) }
func (r volumeRef) isBase() bool {
	return r.content == "images" && strings.HasPrefix(r.leaf(), "base-")
}

// path is the volume as its host names it.
func (r volumeRef) path() string {
	switch {
	case r.files && r.content == "images":
		return filepath.Join(r.dir("images"), r.name)
	case r.files:
		return filepath.Join(r.dir(r.content), r.leaf())
	case r.kind == "rbd":
		return "rbd:" + r.group() + "/" + r.name + ":conf=/etc/pve/ceph.conf:id=admin:keyring=/etc/pve/priv/ceph/" + r.id + ".keyring"
	case r.kind == "zfspool":
		return "/dev/zvol/" + r.group() + "/" + r.name
	}
	return "/dev/" + r.group() + "/" + r.name
}

func (st *storage) group() string { return cmp.Or(st.settings["vgname"], st.settings["pool"], st.id) }

func (st *storage) key(h *host, name string) imageKey {
	if st.shared() {
		return imageKey{"", name}
	}
	return imageKey{h.Name, name}
}

// list returns the images that a host sees.
func (st *storage) list(h *host) (refs []volumeRef) {
	for key, img := range st.images {
		if ref, err := st.parse(key.name); err == nil && key == st.key(h, key.name) {
			ref.base = img.base
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, func(a, b volumeRef) int { return cmp.Compare(a.name, b.name) })
	return refs
}

// find returns nil when the volume does not exist. A file is read as an image.
func (r volumeRef) find(h *host) *image {
	if r.content == "images" {
		return r.images[r.key(h, r.name)]
	}
	return readImage(h.file(r.path()), r.format)
}

// missing is what using a volume that does not exist gives.
func (r volumeRef) missing() error {
	switch r.noun {
	case "rbd":
		return fail("rbd error: rbd: error opening image %s: (2) No such file or directory", r.name)
	case "lvm":
		return fail("no such logical volume %s/%s", r.group(), r.name)
	}
	return fail("volume '%s' does not exist", r.volid())
}

// sizeless is what asking for its size gives.
func (r volumeRef) sizeless() error {
	switch r.noun {
	case "rbd":
		return r.missing()
	case "lvm":
		return fail(`can't get size of '%s':   Failed to find logical volume "%s/%s"`, r.path(), r.group(), r.name)
	}
	return fail("volume_size_info on '%s' failed - no format", r.volid())
}

func (r volumeRef) used(img *image) int64 {
	if r.thick {
		return img.size
	}
	return min(img.size, 256*mib)
}
