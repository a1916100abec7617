package queue

import (
	"cmp"
	"sync"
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

// For returns the queue of a cluster.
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
