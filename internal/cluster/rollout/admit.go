package rollout

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/gate"
)

// admit lets the ticket in, refuses it, or leaves it waiting.
func (g *Gate) admit(ctx context.Context, t *ticket) (bool, error) {
	if !g.hasRoom(t) {
		return false, nil
	}
	select {
	case g.deciding <- struct{}{}:
		defer func() { <-g.deciding }()
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	if !g.hasRoom(t) {
		return false, nil
	}
	if !t.NeedsLease() {
		return g.act(t, nil)
	}
	if err := g.look(ctx, t); err != nil {
		return false, err
	}
	if g.seen.lease != gate.LeaseOurs || !g.check(func() bool { return g.decide(t).Action == gate.Go }) {
		return g.act(t, nil)
	}
	// The snapshot counts only if no other run has had the Lease since it was begun.
	if g.lease.hold.renew(ctx) != nil {
		g.seen = healthSnapshot{}
		return false, nil
	}
	return g.act(t, g.lease.hold)
}

func (g *Gate) hasRoom(t *ticket) bool {
	room := g.check(func() bool { return gate.HasRoom(g.requests(g.active), t.Request) })
	if !room {
		t.stalledOn = ""
	}
	return room
}

// act carries out the verdict. renewed is the Lease, if it has just been proven.
func (g *Gate) act(t *ticket, renewed *hold) (bool, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	v := g.decide(t)
	unknown := t.NeedsLease() && g.seen.lease == gate.LeaseUnknown && g.seen.outage != nil
	switch {
	case v.Action == gate.Go && t.NeedsLease() && g.seen.lease == gate.LeaseOurs && renewed == nil:
		return false, nil
	case v.Action == gate.Go:
		t.down, t.hold, t.unproven = v.AlreadyDown, renewed, unknown
		g.dequeue(t)
		g.active = append(g.active, t)
		g.changes++
		return true, nil
	case v.Action == gate.Refuse:
		return false, g.refuse(t, v.Reason)
	case unknown:
		if t.stalledFor("the API server") >= t.member.patience {
			return false, g.seen.outage
		}
	case len(v.ForCalls) == 0:
		t.stalledOn = ""
	case t.stalledFor(strings.Join(v.ForCalls, " ")) >= callTimeout:
		for _, name := range v.ForCalls {
			g.calls[name] = gate.NoCall // The other waiters need not find that out again.
		}
		return false, g.refuse(t, v.Reason)
	}
	return false, nil
}

// refuse frees the ticket's slot before the next waiter counts them.
func (g *Gate) refuse(t *ticket, reason *problem.Problem) error {
	g.dequeue(t)
	reason.Cause = errUnsafe
	return reason
}

// stalledFor returns how long the ticket has been waiting for the same thing.
func (t *ticket) stalledFor(what string) time.Duration {
	if t.stalledOn != what {
		t.stalledOn, t.stalledSince = what, time.Now()
	}
	return time.Since(t.stalledSince)
}

// decide needs both of the gate's locks.
func (g *Gate) decide(t *ticket) gate.Verdict {
	if t.NeedsLease() && g.seen.changes != g.changes {
		return gate.Verdict{Action: gate.Wait}
	}
	s := gate.Snapshot{
		Lease: g.seen.lease, Active: g.requests(g.active), Waiting: g.requests(g.waiting),
		Starting: len(g.starting) > 0, Failed: g.failed, FreeSlot: g.gates.hasFreeSlot(),
	}
	for _, p := range g.seen.peers {
		s.Nodes = append(s.Nodes, g.describe(p))
	}
	missing := maps.Clone(g.awaited)
	maps.Copy(missing, g.vacant)
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		s.Vacancies = append(s.Vacancies, gate.Vacancy{Name: name, ControlPlane: missing[name], Call: g.callFor(name, true)})
	}
	return gate.Decide(s, g.request(t), time.Now())
}

func (g *Gate) describe(p Peer) gate.Node {
	n := gate.Node{
		Name: p.Name, ControlPlane: p.ControlPlane, WhyDown: p.WhyDown, Off: p.Off, MidRoll: p.ResumeRoll != nil,
		OnlyTainted: p.onlyTainted, DrainedElsewhere: p.drainedElsewhere, BackBy: slices.MaxFunc([]time.Time{p.BackBy, g.booting[p.Name]}, time.Time.Compare),
		Call: g.callFor(p.Name, p.ResumeRoll != nil || p.Off && !p.WantedOff || drain.RemovalForced(p.Name)),
	}
	if !p.Off && !p.HostDown && g.settledBy.After(n.BackBy) {
		n.BackBy = g.settledBy
	}
	return n
}

// request waives, once this run has ended the control plane, what a removal could no longer check.
func (g *Gate) request(t *ticket) gate.Request {
	r := t.Request
	if g.headless && !r.Returns {
		r.CheckHealth, r.WithoutAPI = false, true
	}
	return r
}

func (g *Gate) requests(tickets []*ticket) []gate.Request {
	requests := make([]gate.Request, len(tickets))
	for i, t := range tickets {
		requests[i] = g.request(t)
	}
	return requests
}
