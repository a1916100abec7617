// Package placement chooses a host and an id for a new node.
package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Host is one host with what is already promised on it.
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
	// OvercommitPercent is how far past its memory a host may be booked: 50 allows one and a half times.
	OvercommitPercent int64
}

// Choose returns the host with room that has the fewest of the node's kind, and then the most
// memory left. Control planes keep apart before anything else, whatever their groups.
func Choose(hosts []Host, r Request) (Host, error) {
	fitting := slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return !r.fits(h) })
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

// NoRoom lists each host with what keeps the node off it.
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
