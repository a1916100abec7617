package queue

import (
	"maps"
	"slices"
	"time"

	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/gate"
)

// decide asks the gate. It needs both deciding and mu, and sends no request.
func (q *Queue) decide(t *Ticket) gate.Verdict {
	if outdated := q.observed.changes != q.changes; outdated && t.NeedsLease() {
		return gate.Verdict{Action: gate.Wait}
	}
	s := gate.Snapshot{
		Lease: q.observed.lease, Active: q.requests(q.active), Waiting: q.requests(q.waiting),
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

func (q *Queue) requests(tickets []*Ticket) []gate.Request {
	requests := make([]gate.Request, len(tickets))
	for i, t := range tickets {
		requests[i] = q.request(t)
	}
	return requests
}
