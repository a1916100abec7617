package drain

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/cluster/kubenode"
)

// Erasure says which of a node's disks go. The zero value is all of them.
type Erasure struct {
	// Rebuild tells that only the boot disk goes, and Kept has the serials of the data disks.
	Rebuild bool
	Kept    []string
	// Mounts asks the guest for its file systems.
	Mounts func(context.Context) ([]Mount, error)
	// Resumed tells that an earlier run, which checked the volumes, took the node down for a rebuild.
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
		loss.Volumes = slices.DeleteFunc(loss.Volumes, func(v Volume) bool { return v.OnDisks(e.Kept, mounts) })
	}
	if spare(nil); len(loss.Volumes) == 0 || len(e.Kept) == 0 {
		return loss
	}
	mounts, err := e.Mounts(ctx)
	if spare(mounts); err != nil {
		loss.Doubt = fmt.Sprintf("The guest agent could not be asked where the data disks are mounted: %v", err)
	}
	return loss
}
