package gate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/cluster/gate"
	"terraform-provider-pve/internal/cluster/quorum"
)

type step int

const (
	restart step = iota
	replace
	remove
	create
)

type terraformCall struct {
	gate.Request
	step step
}

// apply plays Terraform, which hands its slots to calls in any order, and a cluster behind the gate.
// It has no timeouts, so a wait that nothing ends is a deadlock.
type apply struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	now    time.Time

	slots, limit int
	// haste weighs the arrival of a call against all else that can happen.
	haste float64
	// trouble is the chance that a node does not come back, and that the Lease is not ours at a look.
	trouble float64

	nodes                             []gate.Node
	replacements                      []gate.Replacement
	queued, waiting, active, creating []terraformCall
	failed                            string

	refused     []string
	mostWorkers int
}

func newApply(t *testing.T, seed uint64, controlPlanes, workers int) *apply {
	a := &apply{t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), now: now}
	a.limit, a.haste = 1+a.random.IntN(3), []float64{0.2, 1, 20}[a.random.IntN(3)]
	for i := range controlPlanes {
		a.nodes = append(a.nodes, gate.Node{Name: fmt.Sprint("cp-", i), ControlPlane: true})
	}
	for i := range workers {
		a.nodes = append(a.nodes, gate.Node{Name: fmt.Sprint("w-", i)})
	}
	return a
}

func (a *apply) plan(name string, s step) {
	c := terraformCall{roll(name, a.limit), s}
	if s == remove {
		c.Request = removal(name)
	}
	a.queued = append(a.queued, c)
}

func (a *apply) fatalf(format string, args ...any) {
	a.t.Helper()
	a.t.Fatalf("seed %d: %s\n%+v", a.seed, fmt.Sprintf(format, args...), a.snapshot())
}

func requests(calls []terraformCall) (list []gate.Request) {
	for _, c := range calls {
		list = append(list, c.Request)
	}
	return list
}

func (a *apply) snapshot() gate.Snapshot {
	return gate.Snapshot{
		Lease: gate.LeaseOurs, Nodes: a.nodes, Replacements: a.replacements, Active: requests(a.active), Waiting: requests(a.waiting),
		Starting: len(a.creating) > 0, Failed: a.failed, FreeSlot: len(a.waiting) < a.slots,
	}
}

func (a *apply) node(name string) *gate.Node {
	return &a.nodes[slices.IndexFunc(a.nodes, func(n gate.Node) bool { return n.Name == name })]
}

func (a *apply) take(calls *[]terraformCall, i int) terraformCall {
	c := (*calls)[i]
	*calls = slices.Delete(*calls, i, i+1)
	return c
}

func (a *apply) run() {
	for len(a.queued)+len(a.waiting)+len(a.active)+len(a.creating) > 0 {
		a.now = a.now.Add(time.Duration(a.random.Int64N(int64(time.Hour))))
		running := len(a.active) + len(a.creating)
		canArrive := len(a.queued) > 0 && len(a.waiting)+running < a.slots
		arrivals := 0.0
		if canArrive {
			arrivals = a.haste
		}
		switch dice := a.random.Float64() * (arrivals + float64(running+min(len(a.waiting), 2))); {
		case dice < arrivals:
			a.arrive(a.take(&a.queued, a.random.IntN(len(a.queued))))
		case dice < arrivals+float64(len(a.active)):
			a.finish(a.take(&a.active, a.random.IntN(len(a.active))))
		case dice < arrivals+float64(running):
			a.finish(a.take(&a.creating, a.random.IntN(len(a.creating))))
		case running == 0 && !canArrive && a.allWait():
			a.fatalf("deadlock with %d slots", a.slots)
		default:
			a.ask(a.random.IntN(len(a.waiting)))
		}
	}
}

func (a *apply) allWait() bool {
	s := a.snapshot()
	return !slices.ContainsFunc(s.Waiting, func(r gate.Request) bool { return gate.Decide(s, r, a.now).Action != gate.Wait })
}

func (a *apply) arrive(c terraformCall) {
	if c.step != create {
		a.node(c.Name).Call, a.waiting = gate.CallBegun, append(a.waiting, c)
		return
	}
	a.replacements = slices.DeleteFunc(a.replacements, func(v gate.Replacement) bool { return v.Name == c.Name })
	a.nodes = append(a.nodes, gate.Node{Name: c.Name, ControlPlane: c.ControlPlane, WhyDown: "it has no Node", Call: gate.CallBegun})
	a.creating = append(a.creating, c)
}

func (a *apply) ask(i int) {
	s, r := a.snapshot(), a.waiting[i].Request
	if a.random.Float64() < a.trouble {
		s.Lease = []gate.Lease{gate.LeaseUnknown, gate.LeaseTaken}[a.random.IntN(2)]
	}
	action := gate.Decide(s, r, a.now).Action
	if action == gate.Wait {
		return
	}
	c, self := a.take(&a.waiting, i), a.node(r.Name)
	if action == gate.Refuse || a.checkEtcd(c) != nil {
		self.Call, a.refused = gate.NoCall, append(a.refused, c.Name)
		return
	}
	wasUp, hadQuorum := self.WhyDown == "", a.membership(c.Name).Members.Quorate()
	self.WhyDown, a.active = "it is in its turn", append(a.active, c)
	if slices.ContainsFunc(a.active, func(c terraformCall) bool { return c.ControlPlane }) && len(a.active) > 1 {
		a.fatalf("a control plane is not alone in its turn")
	}
	if wasUp && r.NeedsLease() {
		a.checkCost(c, s.Lease, hadQuorum)
	}
}

// checkCost holds the promises that concern a node that was up.
func (a *apply) checkCost(c terraformCall, lease gate.Lease, hadQuorum bool) {
	down := map[bool]int{}
	for _, n := range a.nodes {
		if n.WhyDown != "" {
			down[n.ControlPlane]++
		}
	}
	for _, v := range a.replacements {
		down[v.ControlPlane]++
	}
	workers, controlPlanes, m := down[false], down[true], a.membership(c.Name)
	if c.ControlPlane && c.step != restart {
		m.Members = m.Members.Without(m.Self.ID)
	}
	switch {
	case lease != gate.LeaseOurs:
		a.fatalf("%s went down without the Lease", c.Name)
	case c.Returns && a.failed != "":
		a.fatalf("%s went down after a failure", c.Name)
	case !c.ControlPlane && (workers > a.limit || controlPlanes > 0):
		a.fatalf("%s makes %d workers down of %d allowed, beside %d control planes", c.Name, workers, a.limit, controlPlanes)
	case c.ControlPlane && (controlPlanes > 1 || c.Returns && workers > 0):
		a.fatalf("%s is not the only node that is down", c.Name)
	case hadQuorum && !m.Members.Quorate() && !a.membership(c.Name).Last():
		a.fatalf("%s cost etcd its quorum", c.Name)
	}
	a.mostWorkers = max(a.mostWorkers, workers)
}

func (a *apply) membership(name string) quorum.Membership {
	m := quorum.Membership{Node: name}
	for i, n := range a.nodes {
		if member := (etcd.Member{ID: uint64(i), Name: n.Name, Healthy: n.WhyDown == ""}); n.ControlPlane {
			if m.Members = append(m.Members, member); n.Name == name {
				m.Self = &member
			}
		}
	}
	return m
}

func (a *apply) checkEtcd(c terraformCall) error {
	if c.step == restart {
		return a.membership(c.Name).CheckStop()
	}
	return a.membership(c.Name).CheckLeave(c.Returns)
}

func (a *apply) finish(c terraformCall) {
	self := a.node(c.Name)
	switch {
	case c.Returns && a.random.Float64() < a.trouble:
		self.Call, self.MidRoll = gate.NoCall, c.step == restart
		if a.failed == "" {
			a.failed = c.Name
		}
	case c.step == restart || c.step == create:
		*self = gate.Node{Name: c.Name, ControlPlane: c.ControlPlane}
	default:
		a.nodes = slices.DeleteFunc(a.nodes, func(n gate.Node) bool { return n.Name == c.Name })
		if c.step == replace {
			a.replacements = append(a.replacements, gate.Replacement{Name: c.Name, ControlPlane: c.ControlPlane, Call: gate.CallDue})
			a.plan(c.Name, create)
		}
	}
}

// Any cluster, in any state, under any edit: apply checks the promises at each step.
func TestNoOrderOrNumberOfSlotsBreaksAPromiseOrDeadlocks(t *testing.T) {
	for seed := range uint64(3000) {
		a := newApply(t, seed, 1+int(seed%5), int(seed%9))
		a.slots, a.trouble = 1+a.random.IntN(12), []float64{0, 0.15}[a.random.IntN(2)]
		for i := range a.nodes {
			n := &a.nodes[i]
			switch a.random.IntN(16) {
			case 0:
				n.WhyDown = "its Node is not Ready"
			case 1:
				n.WhyDown, n.Off, n.Call = "its VM is stopped", true, gate.CallDue
			case 2:
				n.WhyDown, n.MidRoll, n.Call = "its roll has not finished", true, gate.CallDue
			}
			if n.Call == gate.CallDue || a.random.IntN(4) > 0 {
				a.plan(n.Name, step(a.random.IntN(3)))
			}
		}
		a.run()
	}
}

func TestRestartsAllFinishWithAnyNumberOfSlotsAndUseTheirAllowance(t *testing.T) {
	most := map[int]int{}
	for seed := range uint64(500) {
		a := newApply(t, seed, 3, 8)
		a.slots = 1 + a.random.IntN(12)
		for _, n := range a.nodes {
			a.plan(n.Name, restart)
		}
		if a.run(); len(a.refused) > 0 {
			a.fatalf("refused: %v", a.refused)
		}
		most[a.limit] = max(most[a.limit], a.mostWorkers)
	}
	if got := fmt.Sprint(most); got != "map[1:1 2:2 3:3]" {
		t.Errorf("the most workers down, by max_unavailable: %s", got)
	}
}

// Hours may pass between two calls, and the one that the others need may come last.
func TestWithEnoughSlotsTheOutcomeDoesNotDependOnHowFastCallsArrive(t *testing.T) {
	for seed := range uint64(300) {
		for _, haste := range []float64{0.05, 1, 100} {
			a := newApply(t, seed, 3, 6)
			a.slots, a.haste = len(a.nodes), haste
			broken := &a.nodes[a.random.IntN(len(a.nodes))]
			broken.WhyDown, broken.Call, broken.Off, broken.MidRoll = "it is down", gate.CallDue, seed%2 == 0, seed%2 == 1
			for _, n := range a.nodes {
				a.plan(n.Name, step(a.random.IntN(2)))
			}
			if a.run(); len(a.refused) > 0 {
				a.fatalf("with a haste of %v, refused: %v", haste, a.refused)
			}
		}
	}
}
