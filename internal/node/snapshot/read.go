package snapshot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/pve/inventory"
)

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
