package drain

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// Erasure says which of a node's disks go. The zero value is all of them.
type Erasure struct {
	// Rebuild is true if only the boot disk goes, and Kept has the serials of the data disks.
	Rebuild bool
	Kept    []string
	// Mounts asks the guest for its file systems.
	Mounts func(context.Context) ([]Mount, error)
	// Resumed is true if an earlier run, which checked the volumes, took the node down for a rebuild.
	Resumed bool
}

// Loss returns the local volumes that the erasure may cost. It asks the guest only if there are any.
func (e Erasure) Loss(ctx context.Context, s Snapshot, node kubenode.Identity) Loss {
	name, registered := node.NameIn(s.Nodes)
	loss := Loss{Node: name, Rebuild: e.Rebuild}
	if name == "" || e.Resumed && !registered { // No pod has run on it since that check.
		return loss
	}
	loss.Volumes, _ = s.LocalVolumes(name)
	spare := func(mounts []Mount) {
		loss.Volumes = slices.DeleteFunc(loss.Volumes, func(v Volume) bool { return v.onDisks(e.Kept, mounts) })
	}
	if spare(nil); len(loss.Volumes) == 0 || len(e.Kept) == 0 {
		return loss
	}
	mounts, err := e.Mounts(ctx)
	if spare(mounts); err != nil {
		loss.MountsUnknown = fmt.Sprintf("The guest agent could not be asked where the data disks are mounted: %v", err)
	}
	return loss
}

// LocalVolumesSetting is the setting that allows a Loss.
const LocalVolumesSetting = "drain.delete_local_volumes"

// Loss is the local volumes that go with a node's disks.
type Loss struct {
	Node    string
	Volumes []Volume
	// Rebuild is true if only the boot disk goes.
	Rebuild bool
	// MountsUnknown says why no volume could be shown to lie on a data disk, if there is one to lie on.
	MountsUnknown string
}

// Claims names every claim, since each is somebody's data.
func (l Loss) Claims() string {
	text := "These claims are bound to volumes on its disks, which go with the node:"
	if l.Rebuild {
		text = "A rebuild erases its boot disk, and nothing shows that the volumes of these claims lie on a data disk:"
	}
	for _, v := range l.Volumes {
		text += "\n  - " + v.String()
	}
	if l.MountsUnknown != "" {
		text += "\n\n" + l.MountsUnknown
	}
	return text
}

// Refusal takes the end of a sentence that says how to allow the loss.
func (l Loss) Refusal(permit string) *problem.Problem {
	return problem.Refuse(LocalVolumesSetting, "Local volumes on "+l.Node+" would be erased",
		"%s\n\nMove their data and delete the claims. To give the data up instead, %s", l.Claims(), permit)
}

// Warning takes the name of what allows the loss.
func (l Loss) Warning(allowedBy string) *problem.Problem {
	return problem.New("Local volumes on "+l.Node+" are given up",
		"%s\n\n%s allows that. The claims stay bound to volumes without their data: delete them, so that their pods get new ones.", l.Claims(), allowedBy)
}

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
