package rollout

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"terraform-provider-pve/internal/deadline"
)

// Gates holds a run's gate for each cluster, and the teardowns that it has declared.
type Gates struct {
	mu     sync.Mutex
	byName map[string]*Gate
	// tornDown holds Node names.
	tornDown map[string]bool
}

// Gate returns the gate of a cluster.
func (all *Gates) Gate(cluster string) *Gate {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byName == nil {
		all.byName = map[string]*Gate{}
	}
	if all.byName[cluster] == nil {
		all.byName[cluster] = &Gate{
			name: cluster, gates: all, judging: make(chan struct{}, 1), changed: make(chan struct{}),
			awaited: map[string]bool{}, starting: map[string]bool{}, booting: map[string]time.Time{}, leaving: map[string]bool{},
		}
	}
	return all.byName[cluster]
}

// Gate lets a cluster's nodes go down one at a time. Terraform works on ten resources at once and
// a call that waits here holds one of those slots, so the gate never waits for a call that has
// none: it waits only for work that is running.
type Gate struct {
	name  string
	gates *Gates
	// judging is held by the one waiter that is looking at the cluster.
	judging chan struct{}
	seen    sight
	lease   lease

	mu              sync.Mutex
	waiting, active []*ticket
	changed         chan struct{}
	lastChange      time.Time
	// failed is the first node whose roll failed.
	failed string
	// awaited holds the successors of replaced nodes that have yet to be created, and vacant those
	// that any run has left, as last seen. Each tells whether it is a control plane.
	awaited, vacant map[string]bool
	// starting holds the creates in flight, and booting until when a new node may be coming up.
	starting map[string]bool
	booting  map[string]time.Time
	// leaving holds the control planes that this run removes for good.
	leaving map[string]bool
	// headless tells that this run has ended the control plane.
	headless bool
}

// ticket is one node's wish to go down.
type ticket struct {
	member       *member
	controlPlane bool
	// returns is true for a reboot, a rebuild or a replacement, and false for a removal.
	returns bool
	// limit is how many workers may be down, or 0 for any number.
	limit int
	// careful makes the turn depend on the health of the others.
	careful bool
	// down tells that the node was let in as being down already.
	down bool
}

func (t *ticket) name() string { return t.member.node.Name }

const (
	// quiet is how long after the last change a call that has a slot will have reached the gate.
	quiet    = 5 * time.Second
	lookEach = 250 * time.Millisecond
)

// update changes the gate and wakes its waiters.
func (g *Gate) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	g.lastChange = time.Now()
	close(g.changed)
	g.changed = make(chan struct{})
}

// await repeats done after each change, and now and then. The time is not charged to a timeout.
func (g *Gate) await(ctx context.Context, done func() (bool, error)) error {
	defer deadline.Pause(ctx)()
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
	g.update(func() { g.waiting = append(g.waiting, t) })
	err := g.await(ctx, func() (bool, error) { return g.admit(ctx, t) })
	if err != nil {
		g.mu.Lock()
		g.waiting = without(g.waiting, t)
		g.mu.Unlock()
		g.releaseLease(ctx)
	}
	return err
}

// leave ends a turn. A node that was to come back and has not stops the roll.
func (g *Gate) leave(ctx context.Context, t *ticket, err error) {
	g.update(func() {
		g.active = without(g.active, t)
		if err != nil && t.returns && g.failed == "" {
			g.failed = t.name()
		}
	})
	g.releaseLease(ctx)
}

// hasRoom is the rule among running work: one control plane, or some workers, never both.
func (g *Gate) hasRoom(t *ticket) bool {
	if slices.ContainsFunc(g.active, func(other *ticket) bool { return other.controlPlane }) {
		return false
	}
	if t.controlPlane {
		return len(g.active) == 0
	}
	return t.limit == 0 || len(g.active) < t.limit
}

// yields puts control planes first in a roll, since a kubelet may not be newer than its API server,
// and last in a removal, since workers need the API server to drain.
func (g *Gate) yields(t *ticket) bool {
	return !t.down && slices.ContainsFunc(g.waiting, func(other *ticket) bool {
		if t.returns {
			return t.careful && !t.controlPlane && other.controlPlane && other.returns
		}
		return t.controlPlane && !other.controlPlane && !other.returns
	})
}

// expect notes that a node has gone whose successor is still to come, unless it came first.
func (g *Gate) expect(successor string, t *ticket) {
	g.update(func() {
		if _, created := g.booting[successor]; !created {
			g.awaited[successor] = t.controlPlane
		}
	})
}

func (g *Gate) awaitsControlPlane() bool {
	return g.check(func() bool {
		return slices.Contains(slices.AppendSeq(slices.Collect(maps.Values(g.awaited)), maps.Values(g.vacant)), true)
	})
}

// awaitCompany tells whether this run removes all of the named control planes too.
func (g *Gate) awaitCompany(ctx context.Context, names []string) (all bool) {
	err := g.await(ctx, func() (bool, error) {
		g.mu.Lock()
		defer g.mu.Unlock()
		all = !slices.ContainsFunc(names, func(name string) bool { return !g.leaving[name] })
		return all || len(g.active) == 0 && time.Since(g.lastChange) > quiet, nil
	})
	return all && err == nil
}
