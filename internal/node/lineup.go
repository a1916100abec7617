package node

import (
	"context"
	"maps"
	"sync"
	"time"

	"terraform-provider-pve/internal/deadline"
	"terraform-provider-pve/internal/poll"
	"terraform-provider-pve/internal/problem"
)

// arrival is how long a call that has one of Terraform's slots may take to reach the provider.
const arrival = 5 * time.Second

// lineup is what this run does to one cluster's control planes. A call that waits holds a slot, so
// it waits only for the calls that are listed here, which have one.
type lineup struct {
	// turn is held while a control plane is judged, and from its seed until it has joined.
	turn chan struct{}

	mu sync.Mutex
	// calls tells of each control plane with a call in flight whether that may initialise the cluster.
	calls     map[string]bool
	lastEnded time.Time
	// failed is the first control plane whose turn failed, and failedAs its part.
	failed   string
	failedAs part
	// planned is the version that each control plane will run, or empty where that is not known.
	planned map[string]string
}

func (s *Service) lineup(cluster string) *lineup {
	l, _ := s.lineups.LoadOrStore(cluster, &lineup{turn: make(chan struct{}, 1), calls: map[string]bool{}, planned: map[string]string{}})
	return l.(*lineup)
}

// attend lists a control plane's call until done is called.
func (l *lineup) attend(spec Spec, mayInitialise bool) (done func()) {
	if spec.Role != ControlPlane {
		return func() {}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls[spec.Name] = mayInitialise
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.calls, spec.Name)
		l.lastEnded = time.Now()
	}
}

func (l *lineup) hasCall(match func(name string, mayInitialise bool) bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, mayInitialise := range l.calls {
		if match(name, mayInitialise) {
			return true
		}
	}
	return false
}

// mayArrive tells whether a call that has a slot could still be on its way.
func (l *lineup) mayArrive(since time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(since) < arrival || time.Since(l.lastEnded) < arrival
}

// take returns with the turn, once ready says so while holding it. Queuing is not charged to a timeout.
func (l *lineup) take(ctx context.Context, spec Spec, ready func(context.Context) (bool, error)) error {
	return poll.Until(ctx, func(ctx context.Context) (ok bool, err error) {
		resume := deadline.Pause(ctx)
		defer resume()
		select {
		case l.turn <- struct{}{}:
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
		resume()
		if err = l.failure(spec); err == nil {
			ok, err = ready(ctx)
		}
		if !ok || err != nil {
			<-l.turn
		}
		return ok, err
	})
}

// release ends a turn. An error stops the control planes that have yet to start.
func (l *lineup) release(name string, as part, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && l.failed == "" {
		l.failed, l.failedAs = name, as
	}
	<-l.turn
}

func (l *lineup) failure(spec Spec) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failed == "" || !spec.leads() {
		return nil
	}
	return problem.New(spec.Name+" was not started, because "+l.failed+" failed",
		"%s was to %s cluster %s, and control planes start one after another. Mend what its error names and apply again.", l.failed, l.failedAs.verb(), spec.Cluster)
}

func (l *lineup) plan(spec Spec, version string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if spec.Role == ControlPlane {
		l.planned[spec.Name] = version
	}
}

func (l *lineup) plannedVersions() map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.planned)
}
