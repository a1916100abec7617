// Package placement has the arithmetic of placing a VM: which host has room (Choose), which ids to try
// (IDRange), and how many disks may be copied onto a storage at once (CopyQueues). It makes no request.
// Package schedule gathers the facts that Choose works on.
package placement

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/lists"
)

// Host is one host with the memory and the nodes that it already has.
type Host struct {
	Name string
	// Obstacle is why the node cannot run here whatever the memory, or empty.
	Obstacle string
	// MemoryMiB is 0 when unknown, and then sets no limit.
	MemoryMiB, CommittedMiB int64
	// GroupMembers and ControlPlanes count the nodes of the same cluster.
	GroupMembers, ControlPlanes int
}

// Request is the node to place.
type Request struct {
	MemoryMiB    int64
	ControlPlane bool
	// OvercommitPercent is how far a host's memory may be overcommitted: 50 allows one and a half times.
	OvercommitPercent int64
}

// Choose returns, among the hosts with room, the one with the fewest nodes of the same spread group, and then the
// most free memory. For a control plane, the fewest control planes comes before both.
func Choose(hosts []Host, r Request) (Host, error) {
	fitting := lists.Where(hosts, r.fits)
	if len(fitting) == 0 {
		return Host{}, &NoRoom{hosts, r}
	}
	return slices.MinFunc(fitting, func(a, b Host) int {
		apart := 0
		if r.ControlPlane {
			apart = cmp.Compare(a.ControlPlanes, b.ControlPlanes)
		}
		return cmp.Or(apart, cmp.Compare(a.GroupMembers, b.GroupMembers),
			cmp.Compare(r.free(b), r.free(a)), cmp.Compare(a.Name, b.Name))
	}), nil
}

func (r Request) free(h Host) int64 {
	return h.MemoryMiB*(100+r.OvercommitPercent)/100 - h.CommittedMiB
}

func (r Request) fits(h Host) bool {
	return h.Obstacle == "" && (h.MemoryMiB == 0 || r.free(h) >= r.MemoryMiB)
}

// NoRoom is the error of Choose. It lists each host with what keeps the node off it.
type NoRoom struct {
	hosts   []Host
	request Request
}

// ForWantOfMemory tells whether some host would do if it had more memory free.
func (e *NoRoom) ForWantOfMemory() bool {
	return slices.ContainsFunc(e.hosts, func(h Host) bool { return h.Obstacle == "" })
}

func (e *NoRoom) Error() string {
	lines := make([]string, len(e.hosts))
	for i, h := range e.hosts {
		figures := fmt.Sprintf("%d MiB in all, %d MiB committed, %d MiB free", h.MemoryMiB, h.CommittedMiB, max(e.request.free(h), 0))
		lines[i] = fmt.Sprintf("  %s: %s", h.Name, cmp.Or(h.Obstacle, figures))
	}
	return strings.Join(lines, "\n")
}

// CSIOwnerID owns the CSI driver's volumes. Destroying a VM with this id can delete them all.
const CSIOwnerID = 9999

// IDRange is a span of VM ids, both ends included.
type IDRange struct{ From, To int }

// DefaultIDs stays clear of the low ids that Proxmox hands out, the 9000s where people keep
// templates, and the CSI driver's ids from 9999 up.
var DefaultIDs = IDRange{1000, 8999}

func (r IDRange) Size() int { return r.To - r.From + 1 }

// Within returns the part of the range that lies in another, or all of the other if that part is too small for a cluster.
func (r IDRange) Within(bounds IDRange) IDRange {
	const enough = 100
	if part := (IDRange{max(r.From, bounds.From), min(r.To, bounds.To)}); part.Size() >= enough {
		return part
	}
	return IDRange{bounds.From, max(bounds.From, bounds.To)}
}

// IDs yields each usable id once, starting offset ids in and wrapping around.
func (r IDRange) IDs(offset int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range r.Size() {
			if id := r.From + (offset+i)%r.Size(); id != CSIOwnerID && !yield(id) {
				return
			}
		}
	}
}
