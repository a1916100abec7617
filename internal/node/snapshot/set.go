// Package snapshot takes, rolls back and deletes the snapshots of several VMs as one set, so that the members of
// etcd are saved at the same instant and go back together.
//
// Each VM has a Proxmox snapshot of the same name, whose mark (mark.Snapshot) names the set and says how far it has
// got. Read take.go and capture.go first, then rollback.go. member.go is the view of one VM that they all use.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/queue"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/members"
)

// Service works on the snapshots of one resource.
type Service struct {
	Nodes  *node.Service
	Queues *queue.Set
	// Access has no Queue. Each VM is drained through that of its own cluster, from Queues.
	Access members.Access
}

// Spec is a snapshot to take.
type Spec struct {
	Name string
	IDs  []int
	// Drain empties the nodes first, and keeps them cordoned.
	Drain bool
	// EtcdPath is empty for no snapshot of etcd.
	EtcdPath  string
	Rollbacks int64
}

// Set is a snapshot that has been taken.
type Set struct {
	// ID tells the set's snapshots from any others of that name.
	Name, ID string
	// UUIDs holds the VMs, by id.
	UUIDs   map[int]string
	TakenAt time.Time
	// Rollbacks is the highest rollback_count that has been acted on, or was there from the start.
	Rollbacks int64
}

// IDs returns the VMs' ids in order.
func (s Set) IDs() []int { return slices.Sorted(maps.Keys(s.UUIDs)) }

// each works on all members at once and waits for them all, whichever fail.
func each(members []*member, step func(*member) error) error {
	errs := make([]error, len(members))
	var group sync.WaitGroup
	for i, m := range members {
		group.Go(func() { errs[i] = step(m) })
	}
	group.Wait()
	return errors.Join(errs...)
}

func where(members []*member, keep func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !keep(m) })
}

func idsOf(members []*member) []int {
	ids := make([]int, len(members))
	for i, m := range members {
		ids[i] = m.id
	}
	return ids
}

func joinIDs(ids []int) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(id)
	}
	return strings.Join(texts, ", ")
}

// vmLocks has a lock for each VM, so that one resource never resumes what another has paused, nor takes another's
// unfinished snapshot for a leftover.
var vmLocks sync.Map

// withVMsLocked runs work while no other snapshot works on the VMs. It locks them in the order of their ids, so that
// two callers cannot wait for each other. The wait does not count against the resource's timeout.
func withVMsLocked(ctx context.Context, ids []int, work func() error) error {
	resume := wait.PauseTimeout(ctx)
	defer resume()
	for _, id := range slices.Sorted(slices.Values(ids)) {
		stored, _ := vmLocks.LoadOrStore(id, make(chan struct{}, 1))
		lock, _ := stored.(chan struct{})
		select {
		case lock <- struct{}{}:
			defer func() { <-lock }()
		case <-ctx.Done():
			return fmt.Errorf("waiting for another snapshot of VM %d: %w", id, context.Cause(ctx))
		}
	}
	resume()
	return work()
}
