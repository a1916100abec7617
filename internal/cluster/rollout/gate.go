package rollout

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/gate"
)

// Gates holds a run's gate for each cluster, and the teardowns that it has declared.
type Gates struct {
	// Parallelism is how many calls Terraform runs at once, or 0 for its default.
	Parallelism int

	mu     sync.Mutex
	byName map[string]*Gate
	// tornDown holds Node names.
	tornDown map[string]bool
	// waiting counts the calls that wait at any gate, and mostCalls is the most that were at the gates at once.
	waiting, mostCalls int
}

// For returns the gate of a cluster.
func (all *Gates) For(cluster string) *Gate {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byName == nil {
		all.byName = map[string]*Gate{}
	}
	if all.byName[cluster] == nil {
		all.byName[cluster] = &Gate{
			name: cluster, id: rand.Text(), gates: all, deciding: make(chan struct{}, 1), changed: make(chan struct{}),
			awaited: map[string]bool{}, starting: map[string]bool{}, booting: map[string]time.Time{}, leaving: map[string]bool{},
			calls: map[string]gate.Call{}, cordons: map[string]*heartbeat{},
		}
	}
	return all.byName[cluster]
}

const defaultParallelism = 10

// countWaiting adds to the calls that hold a slot and do nothing. active is how many others are known to hold one.
func (all *Gates) countWaiting(more, active int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.waiting += more
	all.mostCalls = max(all.mostCalls, all.waiting+active)
}

func (all *Gates) hasFreeSlot() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.waiting < max(cmp.Or(all.Parallelism, defaultParallelism), all.mostCalls)
}

// Gate is the queue of one cluster's nodes in one run. Package gate decides who goes.
type Gate struct {
	// id names this run in the Lease and on its cordons.
	name, id string
	gates    *Gates
	// deciding is held by the one waiter that is looking at the cluster, and guards seen and lease.
	deciding chan struct{}
	seen     healthSnapshot
	lease    lease

	mu              sync.Mutex
	waiting, active []*ticket
	changed         chan struct{}
	// changes counts what this run has done to the cluster, so that an older snapshot is not used.
	changes int
	// failed is the first node whose roll failed.
	failed string
	// awaited holds the successors of replaced nodes that have yet to be created, and vacant those
	// that any run has left, as last seen. Each tells whether it is a control plane.
	awaited, vacant map[string]bool
	// starting holds the nodes that are being created or started, and booting until when one may be coming up.
	starting map[string]bool
	booting  map[string]time.Time
	// settledBy is until when Nodes may be out of touch because a control plane was away.
	settledBy time.Time
	// calls holds the nodes whose call has begun or is over.
	calls map[string]gate.Call
	// cordons follows, by Node, the cordons that other runs renew.
	cordons map[string]*heartbeat
	// leaving holds the control planes that this run removes for good.
	leaving map[string]bool
	// headless tells that this run has ended the control plane.
	headless bool
}

// ticket is one node's request, and its turn once that has come.
type ticket struct {
	gate.Request
	member *member
	// down tells that the node was let in as being down already, and unproven that the Lease was unknown then.
	down, unproven bool
	// hold is the Lease that it was let in under, if any.
	hold *hold
	// stopRenewing is set while its cordon is renewed.
	stopRenewing func()
	// stalledOn is what it has been waiting for since stalledSince, if that may never come.
	stalledOn    string
	stalledSince time.Time
}

const lookEach = 250 * time.Millisecond

// update changes the gate and wakes its waiters.
func (g *Gate) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	g.changes++
	close(g.changed)
	g.changed = make(chan struct{})
}

func (g *Gate) check(condition func() bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return condition()
}

// await repeats done after each change, and now and then. The time is not charged to a timeout.
func (g *Gate) await(ctx context.Context, done func() (bool, error)) error {
	defer wait.PauseTimeout(ctx)()
	for {
		g.mu.Lock()
		changed := g.changed
		g.mu.Unlock()
		if finished, err := done(); finished || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-time.After(lookEach):
		}
	}
}

func without(tickets []*ticket, t *ticket) []*ticket {
	return slices.DeleteFunc(tickets, func(other *ticket) bool { return other == t })
}

// enter waits for the ticket's turn. The caller then has to leave.
func (g *Gate) enter(ctx context.Context, t *ticket) error {
	t.member.log(ctx, "Waiting for its turn")
	g.mu.Lock()
	g.waiting = append(g.waiting, t)
	g.gates.countWaiting(1, len(g.active))
	g.mu.Unlock()
	err := g.await(ctx, func() (bool, error) { return g.admit(ctx, t) })
	if err != nil {
		g.mu.Lock()
		g.dequeue(t)
		g.mu.Unlock()
		g.releaseLease(ctx)
	}
	return err
}

func (g *Gate) dequeue(t *ticket) {
	if slices.Contains(g.waiting, t) {
		g.waiting = without(g.waiting, t)
		g.gates.countWaiting(-1, 0)
	}
}

// leave ends a turn. A node that was to come back and has not stops the roll.
func (g *Gate) leave(ctx context.Context, t *ticket, err error) {
	if t.stopRenewing != nil {
		t.stopRenewing()
		t.stopRenewing = nil
	}
	g.update(func() {
		g.active = without(g.active, t)
		if err != nil && t.Returns && g.failed == "" {
			g.failed = t.Name
		}
		if err == nil && t.ControlPlane {
			g.settledBy = time.Now().Add(maxOutage)
		}
	})
	g.releaseLease(ctx)
}

func (g *Gate) isActive(name string) bool {
	return slices.ContainsFunc(g.active, func(t *ticket) bool { return t.Name == name })
}

// expect notes that a node has gone whose successor is still to come, unless it came first.
func (g *Gate) expect(successor string, t *ticket) {
	g.update(func() {
		if _, created := g.booting[successor]; !created {
			g.awaited[successor] = t.ControlPlane
		}
	})
}

func (g *Gate) awaitsControlPlane() bool {
	return g.check(func() bool {
		return slices.Contains(slices.AppendSeq(slices.Collect(maps.Values(g.awaited)), maps.Values(g.vacant)), true)
	})
}
