package join

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/node/boot"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
)

// Order is what this run does to one cluster's control planes. A call that waits holds a slot, so
// nothing here depends on when another call gets one.
type Order struct {
	// turn is held while a control plane is judged, and from its seed until it has joined.
	turn chan struct{}
	// Standby is the initialiser, if this run created it stopped. The turn guards it.
	Standby *Standby
	// startsOver tells that this run has given up an initialiser, which had found no earlier cluster.
	startsOver atomic.Bool

	// kept tells of each control plane that the plan keeps whether it is to run, and starting has
	// those that it starts. The lock of the whole change guards both.
	kept     map[string]bool
	starting map[string]members.Access

	mu sync.Mutex
	// calls tells of each control plane with a call in flight whether that may initialise the cluster.
	calls map[string]bool
	// ended has the control planes whose call is over.
	ended map[string]bool
	// failed is the first control plane whose turn failed, and failedAs its part.
	failed   string
	failedAs mark.BootstrapRole
}

func (s *Service) Order(cluster string) *Order {
	l, _ := s.orders.LoadOrStore(cluster, &Order{
		turn: make(chan struct{}, 1), kept: map[string]bool{}, starting: map[string]members.Access{}, calls: map[string]bool{}, ended: map[string]bool{},
	})
	return l.(*Order)
}

// TrackCall lists a control plane's call until done is called.
func (l *Order) TrackCall(desired spec.Node, mayInitialise bool) (done func()) {
	if desired.Role != mark.ControlPlane {
		return func() {}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls[desired.Name] = mayInitialise
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.calls, desired.Name)
		l.ended[desired.Name] = true
	}
}

func (l *Order) hasCall(match func(name string, mayInitialise bool) bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, mayInitialise := range l.calls {
		if match(name, mayInitialise) {
			return true
		}
	}
	return false
}

// Progress tells whether a control plane has a call in flight, and whose calls are over.
func (l *Order) Progress() (busy bool, ended map[string]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.calls) > 0, maps.Clone(l.ended)
}

// standbyJoins tells that one of the control planes has left initialising to another.
func (l *Order) standbyJoins(others []members.Member) bool {
	return l.Standby != nil && l.Standby.joins && slices.ContainsFunc(others, func(m members.Member) bool { return m.ID == l.Standby.ID })
}

// take returns with the turn, once ready says so while holding it. Queuing is not charged to a timeout.
func (l *Order) take(ctx context.Context, desired spec.Node, ready func(context.Context) (bool, error)) error {
	return wait.Until(ctx, func(ctx context.Context) (ok bool, err error) {
		resume := wait.PauseTimeout(ctx)
		defer resume()
		select {
		case l.turn <- struct{}{}:
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
		resume()
		if err = l.Failure(desired); err == nil {
			ok, err = ready(ctx)
		}
		if !ok || err != nil {
			<-l.turn
		}
		return ok, err
	})
}

// Release ends a turn. An error stops the control planes that have yet to start.
func (l *Order) Release(name string, as mark.BootstrapRole, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && l.failed == "" {
		l.failed, l.failedAs = name, as
	}
	<-l.turn
}

func (l *Order) Failure(desired spec.Node) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failed == "" || !desired.StartsInOrder() {
		return nil
	}
	return problem.New(desired.Name+" was not started, because "+l.failed+" failed",
		"%s was to %s cluster %s, and control planes start one after another. Mend what its error names and apply again.", l.failed, l.failedAs.Verb(), desired.Cluster)
}

// Service puts the starts of each cluster's control planes in order.
type Service struct {
	inventory *inventory.Inventory
	members   *members.Service
	watcher   *boot.Watcher
	orders    sync.Map // by cluster: *lineup
}

// New dials nothing.
func New(inv *inventory.Inventory, nodes *members.Service, watcher *boot.Watcher) *Service {
	return &Service{inventory: inv, members: nodes, watcher: watcher}
}
