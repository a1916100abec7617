package queue

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/gate"
	"terraform-provider-pve/internal/cluster/lease"
	"terraform-provider-pve/internal/cluster/quorum"
)

// tryAdmit lets the ticket in, refuses it with an error, or leaves it waiting.
func (q *Queue) tryAdmit(ctx context.Context, t *Ticket) (admitted bool, err error) {
	if !q.hasRoom(t) {
		return false, nil
	}
	release, err := wait.Acquire(ctx, q.deciding)
	if err != nil {
		return false, err
	}
	defer release()
	if !q.hasRoom(t) {
		return false, nil
	}
	if !t.NeedsLease() {
		return q.act(t, nil)
	}
	if err := t.observeAndRepair(ctx); err != nil {
		return false, err
	}
	if q.observed.lease != gate.LeaseOurs || !q.locked(func() bool { return q.decide(t).Action == gate.Go }) {
		return q.act(t, nil)
	}
	// The observation counts only if no other run has had the Lease since it was begun.
	if q.lock.Hold().Renew(ctx) != nil {
		q.observed = observation{}
		return false, nil
	}
	return q.act(t, q.lock.Hold())
}

func (q *Queue) hasRoom(t *Ticket) bool {
	room := q.locked(func() bool { return gate.HasRoom(lists.Map(q.active, q.request), t.Request) })
	if !room {
		t.stalledOn = ""
	}
	return room
}

// act decides once more and carries out the verdict, both under mu. renewed is the Lease, if it has just been renewed.
func (q *Queue) act(t *Ticket, renewed *lease.Hold) (admitted bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	v := q.decide(t)
	needsRenewal := t.NeedsLease() && q.observed.lease == gate.LeaseOurs && renewed == nil
	inOutage := t.NeedsLease() && q.observed.lease == gate.LeaseUnknown && q.observed.outage != nil
	switch {
	case v.Action == gate.Go && needsRenewal:
		return false, nil
	case v.Action == gate.Go:
		t.AlreadyDown, t.hold, t.admittedInOutage = v.AlreadyDown, renewed, inOutage
		q.dequeue(t)
		q.active = append(q.active, t)
		q.changes++
		return true, nil
	case v.Action == gate.Refuse:
		return false, q.refuse(t, v.Reason)
	case inOutage:
		if t.stalledFor("the API server") >= t.Node.OutageLimit {
			return false, q.observed.outage
		}
	case len(v.ForCalls) == 0:
		t.stalledOn = ""
	case t.stalledFor(strings.Join(v.ForCalls, " ")) >= callTimeout:
		for _, name := range v.ForCalls {
			q.calls[name] = gate.NoCall // The other waiters need not find that out again.
		}
		return false, q.refuse(t, v.Reason)
	}
	return false, nil
}

// refuse frees the ticket's slot before the next waiter counts the slots.
func (q *Queue) refuse(t *Ticket, reason *problem.Problem) error {
	q.dequeue(t)
	reason.Cause = quorum.ErrUnsafe
	return reason
}

// stalledFor returns how long the ticket has been waiting for the same thing.
func (t *Ticket) stalledFor(what string) time.Duration {
	if t.stalledOn != what {
		t.stalledOn, t.stalledSince = what, time.Now()
	}
	return time.Since(t.stalledSince)
}

// decide asks the gate. It needs both deciding and mu, and sends no request.
func (q *Queue) decide(t *Ticket) gate.Verdict {
	if outdated := q.observed.changes != q.changes; outdated && t.NeedsLease() {
		return gate.Verdict{Action: gate.Wait}
	}
	s := gate.Snapshot{
		Lease: q.observed.lease, Active: lists.Map(q.active, q.request), Waiting: lists.Map(q.waiting, q.request),
		Starting: len(q.starting) > 0, Failed: q.failed, FreeSlot: q.Set.hasFreeSlot(),
	}
	for _, p := range q.observed.peers {
		s.Nodes = append(s.Nodes, q.gateNode(p))
	}
	missing := maps.Clone(q.replaced)
	maps.Copy(missing, q.replacedByAnyRun)
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		s.Replacements = append(s.Replacements, gate.Replacement{Name: name, ControlPlane: missing[name], Call: q.callFor(name, true)})
	}
	return gate.Decide(s, q.request(t), time.Now())
}

func (q *Queue) gateNode(p observedPeer) gate.Node {
	midRoll := p.ResumeRoll != nil
	inEveryPlan := midRoll || p.Off && !p.WantedOff || drain.RemovalForced(p.Name)
	backBy := []time.Time{p.BackBy, q.bootingUntil[p.Name]}
	if !p.Off && !p.HostDown {
		backBy = append(backBy, q.reconnectingUntil)
	}
	return gate.Node{
		Name: p.Name, ControlPlane: p.ControlPlane, WhyDown: p.WhyDown, Off: p.Off, MidRoll: midRoll,
		OnlyTainted: p.onlyTainted, DrainedElsewhere: p.drainedElsewhere,
		BackBy: slices.MaxFunc(backBy, time.Time.Compare), Call: q.callFor(p.Name, inEveryPlan),
	}
}

// request waives the checks of a removal once this run has removed the control plane, since they need an API server.
func (q *Queue) request(t *Ticket) gate.Request {
	r := t.Request
	if q.controlPlaneGone && !r.Returns {
		r.CheckHealth, r.WithoutAPI = false, true
	}
	return r
}
