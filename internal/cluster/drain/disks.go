package drain

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Mount is one of a guest's file systems.
type Mount struct {
	Path string
	// Serials are those of the disks that it lies on, with "" for a disk that has none.
	Serials []string
}

var deviceBySerial = regexp.MustCompile(`^/dev/disk/by-id/virtio-(.+?)(-part\d+)?$`)

// onDisks reports whether all of a volume provably lies on some disks, which are given by serial: its
// path is one's device, or the file system that holds it and each one mounted inside it lie on them alone.
func (v Volume) onDisks(serials []string, mounts []Mount) bool {
	at := path.Clean(v.Path)
	if device := deviceBySerial.FindStringSubmatch(at); device != nil {
		return slices.Contains(serials, device[1]) || slices.Contains(serials, device[1]+device[2])
	}
	holder := ""
	for _, m := range mounts {
		if within(at, m.Path) && len(m.Path) > len(holder) {
			holder = m.Path
		}
	}
	return holder != "" && !slices.ContainsFunc(mounts, func(m Mount) bool {
		elsewhere := len(m.Serials) == 0 || slices.ContainsFunc(m.Serials, func(serial string) bool { return !slices.Contains(serials, serial) })
		return elsewhere && (m.Path == holder || within(m.Path, at))
	})
}

func within(inner, outer string) bool {
	return inner == outer || strings.HasPrefix(inner, strings.TrimSuffix(outer, "/")+"/")
}
