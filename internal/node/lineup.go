package node

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

// lineup is what this run does to one cluster's control planes. A call that waits holds a slot, so
// nothing here depends on when another call gets one.
type lineup struct {
	// turn is held while a control plane is judged, and from its seed until it has joined.
	turn chan struct{}
	// standby is the initialiser, if this run created it stopped. The turn guards it.
	standby *build
	// startsOver tells that this run has given up an initialiser, which had found no earlier cluster.
	startsOver atomic.Bool

	// kept tells of each control plane that the plan keeps whether it is to run, and starting has
	// those that it starts. The lock of the whole change guards both.
	kept     map[string]bool
	starting map[string]Reach

	mu sync.Mutex
	// calls tells of each control plane with a call in flight whether that may initialise the cluster.
	calls map[string]bool
	// ended has the control planes whose call is over.
	ended map[string]bool
	// failed is the first control plane whose turn failed, and failedAs its part.
	failed   string
	failedAs part
	// planned is the version that each control plane will run, or empty where that is not known.
	planned map[string]string
	// settled has the control planes whose plan is made, and fits a worker of each version that is to get a new disk.
	settled map[string]bool
	fits    map[string]plannedFit
}

func (s *Service) lineup(cluster string) *lineup {
	l, _ := s.lineups.LoadOrStore(cluster, &lineup{
		turn: make(chan struct{}, 1), kept: map[string]bool{}, starting: map[string]Reach{}, calls: map[string]bool{}, ended: map[string]bool{},
		planned: map[string]string{}, settled: map[string]bool{}, fits: map[string]plannedFit{},
	})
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
		l.ended[spec.Name] = true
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

// progress tells whether a control plane has a call in flight, and whose calls are over.
func (l *lineup) progress() (busy bool, ended map[string]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.calls) > 0, maps.Clone(l.ended)
}

// standsDown tells that one of the control planes has left initialising to another.
func (l *lineup) standsDown(others []Member) bool {
	return l.standby != nil && l.standby.part == joiner && slices.ContainsFunc(others, func(m Member) bool { return m.ID == l.standby.machine.at.ID })
}

// take returns with the turn, once ready says so while holding it. Queuing is not charged to a timeout.
func (l *lineup) take(ctx context.Context, spec Spec, ready func(context.Context) (bool, error)) error {
	return wait.Until(ctx, func(ctx context.Context) (ok bool, err error) {
		resume := wait.PauseTimeout(ctx)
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
