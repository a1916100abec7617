// Package join starts the control planes of a cluster one at a time, and decides which one initialises it.
//
// Terraform creates them in parallel. Each clones its VM and then makes a Request, which takes the cluster's
// lock and reads the marks of the other control planes. If there is none, it initialises the cluster, unless
// workers of an earlier cluster are left (newcluster.go). Otherwise it joins, once the others have. It keeps
// the lock until it has joined itself, because etcd takes one new member at a time. If it fails, those that
// have yet to start fail too. Read request.go first.
//
// A call is one create, update or delete that Terraform has asked for. Terraform has -parallelism slots for
// calls, ten by default, and a call keeps its slot while it waits. A call that waited for one that has not
// begun could therefore wait for ever. So a request waits for calls in flight (TrackCall), and where a
// control plane without one is in the way, it starts or stops that VM itself (mayStartAfterInitialiser).
package join

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/boot"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
)

// Service puts the starts of each cluster's control planes in order. One serves a whole run.
type Service struct {
	inventory *inventory.Inventory
	members   *members.Service
	watcher   *boot.Watcher
	orders    sync.Map // by cluster: *startOrder
}

func New(inv *inventory.Inventory, nodes *members.Service, watcher *boot.Watcher) *Service {
	return &Service{inventory: inv, members: nodes, watcher: watcher}
}

// startOrder is what this run knows and does about one cluster's control planes.
type startOrder struct {
	// starting is the start lock, which keeps no other run out. A request holds it while it decides, and then until its node has joined.
	starting chan struct{}
	// standby is the initialiser, if this run created it stopped. The start lock guards it.
	standby *standby
	// startsOver tells that this run has given up on an initialiser. That one had found no earlier cluster, so its
	// workers are no reason to refuse a new one.
	startsOver atomic.Bool
	// kept says of each control plane that the plan keeps whether it is to run, and toStart has those that the
	// plan starts. The lock of preflight.Checker.CheckCluster guards both.
	kept    map[string]bool
	toStart map[string]members.Access

	mu sync.Mutex
	// calls says of each control plane with a call in flight whether that call may initialise the cluster.
	calls map[string]bool
	// ended has the control planes whose call is over.
	ended map[string]bool
	// failed is the first control plane that failed to start, and failedAs its role.
	failed   string
	failedAs mark.BootstrapRole
}

func (s *Service) order(cluster string) *startOrder {
	o, _ := s.orders.LoadOrStore(cluster, &startOrder{
		starting: make(chan struct{}, 1), kept: map[string]bool{}, toStart: map[string]members.Access{}, calls: map[string]bool{}, ended: map[string]bool{},
	})
	return o.(*startOrder)
}

// TrackCall notes that a node has a call in flight until done is called. It ignores workers.
func (s *Service) TrackCall(node spec.Node, mayInitialise bool) (done func()) {
	if node.Role != mark.ControlPlane {
		return func() {}
	}
	o := s.order(node.Cluster)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.calls[node.Name] = mayInitialise
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.calls, node.Name)
		o.ended[node.Name] = true
	}
}

func (o *startOrder) hasCall(name string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, inFlight := o.calls[name]
	return inFlight
}

func (o *startOrder) hasCallThatMayInitialise() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Contains(slices.Collect(maps.Values(o.calls)), true)
}

// Progress tells whether a control plane has a call in flight, and whose calls are over.
func (s *Service) Progress(cluster string) (busy bool, ended map[string]bool) {
	o := s.order(cluster)
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.calls) > 0, maps.Clone(o.ended)
}

// standbyJoins tells that the standby is among others, and has been reseeded to join.
func (o *startOrder) standbyJoins(others []members.Member) bool {
	return o.standby != nil && o.standby.joins && slices.ContainsFunc(others, func(m members.Member) bool { return m.ID == o.standby.id })
}

// EarlierFailure returns the error for a control plane that may not start because another has failed in this run.
func (s *Service) EarlierFailure(desired spec.Node) error {
	o := s.order(desired.Cluster)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failed == "" || !desired.StartsInOrder() {
		return nil
	}
	return problem.New(desired.Name+" was not started, because "+o.failed+" failed",
		"%s was to %s cluster %s, and control planes start one after another. Mend what its error names and apply again.", o.failed, o.failedAs.Verb(), desired.Cluster)
}
