// Package snapshot takes, rolls back and deletes snapshots of several VMs as one.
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

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/queue"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/members"
)

// Service is one resource's way to its VMs and their cluster.
type Service struct {
	API    *proxmox.Client
	Nodes  *node.Service
	Queues *queue.Set
	// Access has no gate: each VM goes through its own cluster's.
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
	// ID tells its snapshots from any others of that name.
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

// vmLocks holds a slot for each VM, so that one resource never resumes what another has paused, nor
// takes its snapshot in the making for a leftover.
var vmLocks sync.Map

// claim takes the slots in order, so two claims cannot wait for each other.
func claim(ctx context.Context, ids []int) (release func(), err error) {
	var held []chan struct{}
	release = func() {
		for _, lock := range held {
			<-lock
		}
	}
	for _, id := range slices.Sorted(slices.Values(ids)) {
		stored, _ := vmLocks.LoadOrStore(id, make(chan struct{}, 1))
		lock, _ := stored.(chan struct{})
		select {
		case lock <- struct{}{}:
			held = append(held, lock)
		case <-ctx.Done():
			release()
			return nil, fmt.Errorf("waiting for another snapshot of VM %d: %w", id, context.Cause(ctx))
		}
	}
	return release, nil
}
