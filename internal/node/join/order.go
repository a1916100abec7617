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

// startOrder is what this run does to one cluster's control planes. A call that waits holds a slot, so
// nothing here depends on when another call gets one.
type startOrder struct {
	// starting is held while a control plane is judged, and from its seed until it has joined.
	starting chan struct{}
	// Standby is the initialiser, if this run created it stopped. The turn guards it.
	Standby *Standby
	// startsOver tells that this run has given up an initialiser, which had found no earlier cluster.
	startsOver atomic.Bool

	// kept tells of each control plane that the plan keeps whether it is to run, and toStart has
	// those that it starts. The lock of the whole change guards both.
	kept    map[string]bool
	toStart map[string]members.Access

	mu sync.Mutex
	// calls tells of each control plane with a call in flight whether that may initialise the cluster.
	calls map[string]bool
	// ended has the control planes whose call is over.
	ended map[string]bool
	// failed is the first control plane whose turn failed, and failedAs its part.
	failed   string
	failedAs mark.BootstrapRole
}

func (s *Service) Order(cluster string) *startOrder {
	o, _ := s.orders.LoadOrStore(cluster, &startOrder{
		starting: make(chan struct{}, 1), kept: map[string]bool{}, toStart: map[string]members.Access{}, calls: map[string]bool{}, ended: map[string]bool{},
	})
	return o.(*startOrder)
}

// TrackCall lists a control plane's call until done is called.
func (o *startOrder) TrackCall(desired spec.Node, mayInitialise bool) (done func()) {
	if desired.Role != mark.ControlPlane {
		return func() {}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.calls[desired.Name] = mayInitialise
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.calls, desired.Name)
		o.ended[desired.Name] = true
	}
}

func (o *startOrder) hasCall(match func(name string, mayInitialise bool) bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, mayInitialise := range o.calls {
		if match(name, mayInitialise) {
			return true
		}
	}
	return false
}

// Progress tells whether a control plane has a call in flight, and whose calls are over.
func (o *startOrder) Progress() (busy bool, ended map[string]bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.calls) > 0, maps.Clone(o.ended)
}

// standbyJoins tells that one of the control planes has left initialising to another.
func (o *startOrder) standbyJoins(others []members.Member) bool {
	return o.Standby != nil && o.Standby.joins && slices.ContainsFunc(others, func(m members.Member) bool { return m.ID == o.Standby.ID })
}

// acquire returns with the turn, once ready says so while holding it. Queuing is not charged to a timeout.
func (o *startOrder) acquire(ctx context.Context, desired spec.Node, ready func(context.Context) (bool, error)) error {
	return wait.Until(ctx, func(ctx context.Context) (ok bool, err error) {
		resume := wait.PauseTimeout(ctx)
		defer resume()
		select {
		case o.starting <- struct{}{}:
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
		resume()
		if err = o.Failure(desired); err == nil {
			ok, err = ready(ctx)
		}
		if !ok || err != nil {
			<-o.starting
		}
		return ok, err
	})
}

// Release ends a turn. An error stops the control planes that have yet to start.
func (o *startOrder) Release(name string, role mark.BootstrapRole, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil && o.failed == "" {
		o.failed, o.failedAs = name, role
	}
	<-o.starting
}

func (o *startOrder) Failure(desired spec.Node) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failed == "" || !desired.StartsInOrder() {
		return nil
	}
	return problem.New(desired.Name+" was not started, because "+o.failed+" failed",
		"%s was to %s cluster %s, and control planes start one after another. Mend what its error names and apply again.", o.failed, o.failedAs.Verb(), desired.Cluster)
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
