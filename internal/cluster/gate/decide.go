package gate

import (
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
)

// Action is what the caller has to do.
type Action int

const (
	// Wait means to ask again.
	Wait Action = iota
	// Go lets the node in.
	Go
	// Refuse fails the call, and leaves the node as it is.
	Refuse
)

// Verdict answers a request.
type Verdict struct {
	Action Action
	// AlreadyDown is true if the node goes because it is down anyway.
	AlreadyDown bool
	// ForCalls names the nodes whose calls are all that is waited for. A plan made with -target may lack them.
	ForCalls []string
	// Reason comes with a refusal, and with ForCalls for the case that they never come.
	Reason *problem.Problem
}

// Decide goes by the cluster's real health, so that a failed or interrupted roll takes no second
// node down. A call that waits holds one of Terraform's slots, so it is told to wait only for work
// that is running, or for a call that is due and can get a slot.
func Decide(s Snapshot, r Request, now time.Time) Verdict {
	self := s.node(r.Name)
	switch {
	case !HasRoom(s.Active, r), r.NeedsLease() && s.Lease == LeaseTaken:
		return Verdict{Action: Wait}
	case r.NeedsLease() && s.Lease == LeaseUnknown && !r.WithoutAPI:
		// The API server may be away because this very node is down.
		if onlyResumes := self.MidRoll && !r.Draining && s.Failed == ""; self.Off || onlyResumes {
			return Verdict{Action: Go, AlreadyDown: true}
		}
		return Verdict{Action: Wait}
	case !r.CheckHealth:
		return s.inOrder(r)
	case self.DrainedElsewhere:
		return Verdict{Action: Wait}
	case s.mayGoBecauseDown(r):
		return Verdict{Action: Go, AlreadyDown: true}
	case s.Failed != "" && r.Returns:
		return Verdict{Action: Refuse, Reason: rollStopped(r, s.Failed)}
	}
	down, missing := s.blockers(r)
	if len(down)+len(missing) == 0 {
		return s.inOrder(r)
	}
	mayComeBack := func(n Node) bool { return n.DrainedElsewhere || now.Before(n.BackBy) }
	if len(s.Active) > 0 || s.Starting || slices.ContainsFunc(down, mayComeBack) {
		return Verdict{Action: Wait}
	}
	return s.waitOrRefuse(r, down, missing)
}

// HasRoom is the rule among running work: one control plane, or some workers, never both. Without
// room the verdict is to wait, so there is no need for a snapshot.
func HasRoom(active []Request, r Request) bool {
	if r.ControlPlane || slices.ContainsFunc(active, func(other Request) bool { return other.ControlPlane }) {
		return len(active) == 0
	}
	return r.MaxUnavailable == 0 || len(active) < r.MaxUnavailable
}

// inOrder puts control planes first in a roll, since a kubelet may not be newer than its API server,
// and last in a removal, since workers need the API server to drain.
func (s Snapshot) inOrder(r Request) Verdict {
	goesFirst := func(other Request) bool {
		if r.Returns {
			return r.CheckHealth && !r.ControlPlane && other.ControlPlane && other.Returns
		}
		return r.ControlPlane && !other.ControlPlane && !other.Returns
	}
	if slices.ContainsFunc(s.Waiting, goesFirst) {
		return Verdict{Action: Wait}
	}
	return Verdict{Action: Go}
}

// mayGoBecauseDown reports whether the node may go ahead of the others because it is down: that costs no capacity,
// and may fix it. If its VM runs it may still serve, so a failed roll, or another node's unfinished one, holds it back.
func (s Snapshot) mayGoBecauseDown(r Request) bool {
	self := s.node(r.Name)
	switch {
	case self.WhyDown == "":
		return false
	case self.Off, !r.Returns:
		return true
	case s.Failed != "":
		return false
	case self.MidRoll:
		return true
	case slices.ContainsFunc(s.othersDown(r), func(n Node) bool { return n.MidRoll }):
		return false
	case !r.ControlPlane:
		return true
	}
	// A control plane that runs may still vote in etcd, which cannot spare it while another is missing.
	_, missing := s.blockers(r)
	return !self.OnlyTainted && !slices.ContainsFunc(missing, func(m Replacement) bool { return m.ControlPlane })
}

// blockers returns the nodes that are down, and those that are missing, because of which this one has to stay up.
func (s Snapshot) blockers(r Request) ([]Node, []Replacement) {
	down := s.othersDown(r)
	missing := slices.DeleteFunc(slices.Clone(s.Replacements), func(m Replacement) bool { return s.node(m.Name).Name != "" || includes(s.Active, m.Name) })
	atLimit := len(down)+len(missing)+len(s.Active) >= r.MaxUnavailable
	if r.Returns && (r.ControlPlane || atLimit) {
		return down, missing
	}
	// Workers that are down do not matter to a removal, or below the limit. Control planes always do.
	return slices.DeleteFunc(down, func(n Node) bool { return !n.ControlPlane }), slices.DeleteFunc(missing, func(m Replacement) bool { return !m.ControlPlane })
}

// waitOrRefuse is for a request that only another call of this run can unblock. It waits if such a call can come.
func (s Snapshot) waitOrRefuse(r Request, down []Node, missing []Replacement) Verdict {
	// A waiting call that is not blocked will run, and then give up its slot.
	slot := s.FreeSlot || slices.ContainsFunc(s.Waiting, s.unblocked)
	v := Verdict{Action: Wait}
	for _, n := range down {
		i := slices.IndexFunc(s.Waiting, named(n.Name))
		if itselfBlocked := i >= 0 && !s.unblocked(s.Waiting[i]); n.Call.Comes(slot) && !itselfBlocked {
			v.ForCalls = append(v.ForCalls, n.Name)
		}
	}
	for _, replacement := range missing {
		if replacement.Call.Comes(slot && !r.BlocksCreates) {
			v.ForCalls = append(v.ForCalls, replacement.Name)
		}
	}
	if len(v.ForCalls) == 0 {
		v.Action = Refuse
	}
	if len(down) > 0 {
		v.Reason = othersAreDown(r, down)
	} else {
		v.Reason = replacementMissing(r, missing[0].Name)
	}
	return v
}

// unblocked reports whether no other node's state keeps a request waiting.
func (s Snapshot) unblocked(r Request) bool {
	if r.CheckHealth && s.mayGoBecauseDown(r) {
		return true
	}
	down, missing := s.blockers(r)
	return (!r.CheckHealth || len(down)+len(missing) == 0) && s.inOrder(r).Action == Go
}

// othersDown returns the other nodes that are out of service with no call of this run working on them.
func (s Snapshot) othersDown(r Request) []Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n Node) bool {
		return n.WhyDown == "" && !n.DrainedElsewhere || n.Name == r.Name || includes(s.Active, n.Name)
	})
}

// node returns the zero value for a name that the snapshot lacks.
func (s Snapshot) node(name string) Node {
	if i := slices.IndexFunc(s.Nodes, func(n Node) bool { return n.Name == name }); i >= 0 {
		return s.Nodes[i]
	}
	return Node{}
}

func named(name string) func(Request) bool { return func(r Request) bool { return r.Name == name } }

func includes(requests []Request, name string) bool {
	return slices.ContainsFunc(requests, named(name))
}

func rollStopped(r Request, failed string) *problem.Problem {
	return problem.New("The roll stopped at "+failed, "%s was left running. Mend what the error of %s names and apply again: the roll resumes there.", r.Name, failed)
}

func replacementMissing(r Request, name string) *problem.Problem {
	return problem.New(r.Name+" waits for the replacement of "+name,
		"Terraform has not created it, so %s was left running. Apply again to go on.\n\n"+
			"If this apply also creates or changes something that the nodes depend on, Terraform holds that back until all of them are destroyed: "+
			"apply it first, with -target. If %s is no longer wanted, run: kubectl -n kube-system delete lease %s", r.Name, name, ReplacementLeasePrefix+name)
}

func othersAreDown(r Request, down []Node) *problem.Problem {
	lines := lists.Map(down, func(n Node) string { return "  - " + n.Name + ": " + n.WhyDown })
	return problem.New(r.Name+" cannot go down while "+down[0].Name+" is down",
		"It was left running, because of:\n%s\n\nBring those back, or replace or remove them, and apply again.", strings.Join(lines, "\n"))
}
