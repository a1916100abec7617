package queue

import (
	"context"
	"slices"
	"time"

	"terraform-provider-pve/internal/cluster/gate"
)

// callTimeout ends the wait for a call that is due. Terraform tells a provider neither of -target nor
// of a create that it holds back, so the call may never come. The timeout refuses a node, and never lets one in.
const callTimeout = time.Minute

// CallBegun records that Terraform has called the provider for a node.
func (q *Queue) CallBegun(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.calls[name] = gate.CallBegun
}

// CallEnded records that a node's call has returned. last is false when a create may follow it.
func (q *Queue) CallEnded(name string, last bool) {
	q.update(func() {
		if delete(q.calls, name); last {
			q.calls[name] = gate.NoCall
		}
	})
}

// callFor goes by what this run has seen, and else by whether every plan has a call for the node. It needs mu.
func (q *Queue) callFor(name string, inEveryPlan bool) gate.Call {
	call, seen := q.calls[name]
	switch {
	case includes(q.waiting, name):
		return gate.CallBegun
	case !seen && inEveryPlan:
		return gate.CallDue
	}
	return call
}

// WaitForRemovals reports whether this run removes all of the named control planes too. It is for a
// destroy, in which their calls are due.
func (q *Queue) WaitForRemovals(ctx context.Context, names []string) (all bool) {
	q.Set.addWaiting(1, 0)
	waiting, idleSince := true, time.Now()
	err := q.poll(ctx, func() (bool, error) {
		q.mu.Lock()
		defer q.mu.Unlock()
		missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return q.removedControlPlanes[name] })
		if all = len(missing) == 0; !all && len(q.active)+len(q.waiting) > 0 {
			idleSince = time.Now()
			return false, nil
		}
		cannotCome := func(name string) bool { return !q.callFor(name, true).Comes(q.Set.hasFreeSlot()) }
		if all || slices.ContainsFunc(missing, cannotCome) || time.Since(idleSince) > callTimeout {
			q.Set.addWaiting(-1, 0) // Under the lock, so that only one waiter gives up its slot.
			waiting = false
		}
		return !waiting, nil
	})
	if waiting {
		q.Set.addWaiting(-1, 0)
	}
	return all && err == nil
}
