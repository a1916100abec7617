package queue

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"terraform-provider-pve/internal/cluster/gate"
)

const defaultParallelism = 10

// Set holds a run's queue for each cluster, and what they share: Terraform's slots, and the teardowns that it has declared.
type Set struct {
	// Parallelism is how many calls Terraform runs at once, or 0 for its default. Each call takes a slot.
	Parallelism int

	mu        sync.Mutex
	byCluster map[string]*Queue
	// tornDown holds Node names.
	tornDown map[string]bool
	// waiting counts the calls that wait in any queue. mostCalls is the most that were seen at once,
	// which shows that Terraform has at least so many slots.
	waiting, mostCalls int
}

func (s *Set) For(cluster string) *Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byCluster == nil {
		s.byCluster = map[string]*Queue{}
	}
	if s.byCluster[cluster] == nil {
		s.byCluster[cluster] = newQueue(s, cluster)
	}
	return s.byCluster[cluster]
}

// SetTeardown declares or ends, for the rest of this run, the teardown of some nodes.
func (s *Set) SetTeardown(nodes []string, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tornDown == nil {
		s.tornDown = map[string]bool{}
	}
	for _, name := range nodes {
		s.tornDown[name] = on
	}
}

// TearsDown reports whether this run has declared the teardown of a node.
func (s *Set) TearsDown(node string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tornDown[node]
}

// addWaiting adds to the calls that hold a slot and do nothing. active is how many others are known to hold one.
func (s *Set) addWaiting(more, active int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting += more
	s.mostCalls = max(s.mostCalls, s.waiting+active)
}

func (s *Set) hasFreeSlot() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting < max(cmp.Or(s.Parallelism, defaultParallelism), s.mostCalls)
}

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

// callFor goes by what this run has seen, and else by whether the node is sure to differ from its configuration. It needs mu.
func (q *Queue) callFor(name string, sureToDiffer bool) gate.Call {
	call, seen := q.calls[name]
	switch {
	case includes(q.waiting, name):
		return gate.CallBegun
	case !seen && sureToDiffer:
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
