// Package snapshot takes, rolls back and deletes the snapshots of several VMs as one set, so that the members of
// etcd are saved at the same instant and go back together.
//
// Each VM has a Proxmox snapshot of the same name, whose mark (mark.Snapshot) names the set and says how far it has
// got. Read take.go first, then rollback.go. member.go is the view of one VM that they all use.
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

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/queue"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/pve/inventory"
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

func idsOf(members []*member) []int {
	return lists.Map(members, func(m *member) int { return m.id })
}

func joinIDs(ids []int) string {
	return strings.Join(lists.Map(ids, strconv.Itoa), ", ")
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
		release, err := wait.Acquire(ctx, stored.(chan struct{}))
		if err != nil {
			return fmt.Errorf("waiting for another snapshot of VM %d: %w", id, err)
		}
		defer release()
	}
	resume()
	return work()
}

// Read returns the set as it is now, and the VMs that are not known to have lost their snapshot.
// The set keeps any VM that lives, since its node may have to be uncordoned.
func (s Service) Read(ctx context.Context, was Set) (set Set, intact []int, err error) {
	set, set.UUIDs = was, map[int]string{}
	var begun int64
	for _, m := range s.read(ctx, was.Name, was.IDs(), was.UUIDs) {
		switch {
		case m.gone():
			problem.Warn(ctx, problem.At("vm_ids", fmt.Sprintf("VM %d was deleted or replaced, and snapshot %s of it is lost", m.id, was.Name),
				"A new VM with that id has no snapshot to go back to, and is not kept cordoned until one is taken."))
			continue
		case errors.Is(m.err, inventory.ErrUnreachable):
			problem.Warn(ctx, problem.New(fmt.Sprintf("Snapshot %s of VM %d was not refreshed", was.Name, m.id), "%w", m.err))
			intact = append(intact, m.id)
		case m.err != nil:
			return was, nil, m.err
		case m.checkHasSnapshot(was) == nil:
			intact = append(intact, m.id)
			// One mark is enough: the first is written when all the VMs have started.
			set.Rollbacks, begun = max(set.Rollbacks, m.snapshotMark.Rollbacks), max(begun, m.snapshotMark.Begun)
		}
		set.UUIDs[m.id] = was.UUIDs[m.id]
	}
	if begun > set.Rollbacks {
		problem.Warn(ctx, problem.At("rollback_count", "The rollback to "+set.Name+" is unfinished",
			"The VMs may be stopped, and at different points in time. An apply with rollback_count = %d finishes it.", begun))
	}
	return set, intact, nil
}

// Find returns the set to which a snapshot of one VM belongs.
func (s Service) Find(ctx context.Context, name string, id int) (Set, error) {
	first := s.read(ctx, name, []int{id}, nil)[0]
	if err := first.readError(); err != nil {
		return Set{}, err
	}
	if first.snapshotMark == nil {
		return Set{}, problem.New(first.String()+" has no snapshot "+name+" of this provider's",
			"Only those can be imported, since nothing shows that others were taken at one point. Take a new one.")
	}
	set := Set{Name: name, ID: first.snapshotMark.Set, UUIDs: map[int]string{}, TakenAt: time.Unix(first.snapshotMark.TakenAt, 0)}
	for _, m := range s.read(ctx, name, first.snapshotMark.VMs, nil) {
		switch {
		case m.err != nil && !m.gone():
			return set, m.err
		case !m.inSet(set.ID):
		case !m.snapshotMark.Finished:
			return set, problem.New("Snapshot "+name+" was never finished", "Apply without the import, which deletes it and takes a new one.")
		default:
			set.UUIDs[m.id], set.Rollbacks = m.identity().UUID, max(set.Rollbacks, m.snapshotMark.Rollbacks)
		}
	}
	return set, nil
}

// Delete removes the set's snapshot from some of its VMs. With drained, it uncordons their nodes.
func (s Service) Delete(ctx context.Context, set Set, ids []int, drained bool) error {
	members := lists.Where(s.read(ctx, set.Name, ids, set.UUIDs), func(m *member) bool { return !m.gone() })
	if err := each(members, func(m *member) error { return m.checkReachable(ctx) }); err != nil {
		return err
	}
	members = lists.Where(members, func(m *member) bool { return m.err == nil })
	if err := s.checkControlPlanesLeaveTogether(ctx, set, members); err != nil {
		return err
	}
	noteCordons(members, set.ID)
	err := withVMsLocked(ctx, ids, func() error {
		return each(lists.Where(members, func(m *member) bool { return m.inSet(set.ID) }), func(m *member) error { return m.deleteSnapshot(ctx, set.ID) })
	})
	if drained {
		err = errors.Join(err, s.uncordon(ctx, lists.Where(members, func(m *member) bool { return !m.inSet(set.ID) })))
	}
	return err
}

func (m *member) checkReachable(ctx context.Context) error {
	down, explained := errors.AsType[*problem.Problem](m.err)
	switch {
	case !explained || !errors.Is(m.err, inventory.ErrUnreachable):
		return m.err
	case drain.RemovalForced(m.name):
		problem.Warn(ctx, problem.New(fmt.Sprintf("Snapshot %s is left on VM %d", m.name, m.id),
			"If the VM returns, run `qm delsnapshot %d %s`, and uncordon its node if it was drained.", m.id, m.name))
		return nil
	}
	return problem.New(down.Summary, "%s To leave its snapshot behind, run with %s=%s.", down.Detail, drain.ForceRemovalVariable, m.name)
}

// checkControlPlanesLeaveTogether refuses to take a control plane that still exists out of the set while others
// stay in it. Only the apply can tell, since a scale-down destroys the VM first.
func (s Service) checkControlPlanesLeaveTogether(ctx context.Context, set Set, leaving []*member) error {
	for _, m := range leaving {
		if !m.inSet(set.ID) || !slices.Contains(m.snapshotMark.ControlPlanes, m.id) {
			continue
		}
		stays := func(id int) bool { return set.UUIDs[id] != "" && !slices.Contains(idsOf(leaving), id) }
		staying := s.read(ctx, set.Name, lists.Where(m.snapshotMark.ControlPlanes, stays), set.UUIDs)
		rest := lists.Where(staying, func(m *member) bool { return m.inSet(set.ID) })
		if len(rest) > 0 {
			return problem.At("vm_ids", "The snapshot would have some but not all of the control planes",
				"%s still exists, and VMs %s could never be rolled back without it. Put it back in vm_ids, or take them all out.", m, joinIDs(idsOf(rest)))
		}
	}
	return nil
}
