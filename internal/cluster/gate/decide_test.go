package gate_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/cluster/gate"
)

var now = time.Unix(1_000_000, 0)

func isControlPlane(name string) bool { return strings.HasPrefix(name, "cp-") }

func roll(name string, limit int) gate.Request {
	return gate.Request{Name: name, ControlPlane: isControlPlane(name), Returns: true, MaxUnavailable: limit, CheckHealth: true}
}

func removal(name string) gate.Request {
	return gate.Request{Name: name, ControlPlane: isControlPlane(name), CheckHealth: isControlPlane(name)}
}

func with[T any](value T, change func(*T)) T {
	change(&value)
	return value
}

type edit func(*gate.Snapshot)

func node(name string, change func(*gate.Node)) edit {
	return func(s *gate.Snapshot) {
		change(&s.Nodes[slices.IndexFunc(s.Nodes, func(n gate.Node) bool { return n.Name == name })])
	}
}

func notReady(name string) edit { return node(name, func(n *gate.Node) { n.WhyDown = "not Ready" }) }

func tainted(name string) edit {
	return node(name, func(n *gate.Node) { n.WhyDown, n.OnlyTainted = "tainted", true })
}

func off(name string) edit {
	return node(name, func(n *gate.Node) { n.WhyDown, n.Off = "stopped", true })
}

func midRoll(name string) edit {
	return node(name, func(n *gate.Node) { n.WhyDown, n.MidRoll, n.Call = "unfinished", true, gate.CallDue })
}

func call(name string, c gate.Call) edit { return node(name, func(n *gate.Node) { n.Call = c }) }

func backBy(name string, in time.Duration) edit {
	return node(name, func(n *gate.Node) { n.BackBy = now.Add(in) })
}

func drained(name string) edit { return node(name, func(n *gate.Node) { n.DrainedElsewhere = true }) }

func replacement(name string, c gate.Call) edit {
	return func(s *gate.Snapshot) {
		s.Replacements = append(s.Replacements, gate.Replacement{Name: name, ControlPlane: isControlPlane(name), Call: c})
	}
}

func active(r ...gate.Request) edit  { return func(s *gate.Snapshot) { s.Active = r } }
func waiting(r ...gate.Request) edit { return func(s *gate.Snapshot) { s.Waiting = r } }
func lease(l gate.Lease) edit        { return func(s *gate.Snapshot) { s.Lease = l } }
func failed(s *gate.Snapshot)        { s.Failed = "w-3" }
func starting(s *gate.Snapshot)      { s.Starting = true }
func noSlot(s *gate.Snapshot)        { s.FreeSlot = false }

func inWords(v gate.Verdict) string {
	switch {
	case v.Action == gate.Refuse:
		return v.Reason.Summary
	case v.Action == gate.Go && v.AlreadyDown:
		return "go, being down"
	case v.Action == gate.Go:
		return "go"
	case len(v.ForCalls) > 0:
		return "wait for " + strings.Join(v.ForCalls, " ")
	}
	return "wait"
}

func TestVerdicts(t *testing.T) {
	worker, pair, controlPlane := roll("w-1", 1), roll("w-1", 2), roll("cp-1", 1)
	teardown := with(removal("cp-1"), func(r *gate.Request) { r.CheckHealth, r.WithoutAPI = false, true })
	unknown := lease(gate.LeaseUnknown)
	for name, c := range map[string]struct {
		request gate.Request
		edits   []edit
		want    string
	}{
		"a healthy cluster":                  {worker, nil, "go"},
		"one worker at a time":               {worker, []edit{active(roll("w-2", 1))}, "wait"},
		"the second of two":                  {pair, []edit{active(roll("w-2", 2)), midRoll("w-2")}, "go"},
		"the third of two":                   {pair, []edit{active(roll("w-2", 2), roll("w-3", 2))}, "wait"},
		"one is down, and two may be":        {pair, []edit{notReady("w-2")}, "go"},
		"one is down, and one rolls":         {pair, []edit{notReady("w-2"), active(roll("w-3", 2))}, "wait"},
		"two are down, and two may be":       {pair, []edit{notReady("w-2"), off("w-3")}, "w-1 cannot go down while w-2 is down"},
		"a control plane is down":            {pair, []edit{notReady("cp-2")}, "w-1 cannot go down while cp-2 is down"},
		"no worker beside a control plane":   {pair, []edit{active(roll("cp-2", 1))}, "wait"},
		"no control plane beside a worker":   {roll("cp-1", 3), []edit{active(pair)}, "wait"},
		"a control plane needs every worker": {roll("cp-1", 3), []edit{notReady("w-2")}, "cp-1 cannot go down while w-2 is down"},
		"control planes roll first":          {worker, []edit{waiting(controlPlane)}, "wait"},
		"control planes are removed last":    {removal("cp-1"), []edit{waiting(removal("w-1"))}, "wait"},
		"workers are removed together":       {removal("w-1"), []edit{active(removal("w-2")), off("cp-1"), unknown}, "go"},
		"a removal needs no worker":          {removal("cp-1"), []edit{off("w-1")}, "go"},
		"a removal needs the control planes": {removal("cp-1"), []edit{off("cp-2")}, "cp-1 cannot go down while cp-2 is down"},
		"a removal without a CNI":            {removal("cp-1"), []edit{notReady("cp-1"), notReady("cp-2"), notReady("cp-3")}, "go, being down"},

		"a node that is down goes first":       {worker, []edit{notReady("w-1"), off("w-2"), waiting(controlPlane)}, "go, being down"},
		"an unfinished roll goes before that":  {worker, []edit{notReady("w-1"), midRoll("w-2")}, "wait for w-2"},
		"a tainted worker goes first":          {worker, []edit{tainted("w-1"), off("w-2")}, "go, being down"},
		"a tainted control plane still serves": {controlPlane, []edit{tainted("cp-1"), off("cp-3")}, "cp-1 cannot go down while cp-3 is down"},
		"and goes in its turn":                 {controlPlane, []edit{tainted("cp-1")}, "go"},
		"one not Ready waits for a successor":  {controlPlane, []edit{notReady("cp-1"), replacement("cp-9", gate.CallDue)}, "wait for cp-9"},
		"a failed roll takes no second node":   {pair, []edit{failed}, "The roll stopped at w-3"},
		"nor one that runs but is not Ready":   {pair, []edit{failed, notReady("w-1")}, "The roll stopped at w-3"},
		"a failed roll takes one that is off":  {pair, []edit{failed, off("w-1")}, "go, being down"},
		"a node is still coming up":            {worker, []edit{notReady("w-2"), backBy("w-2", time.Second)}, "wait"},
		"its time is over":                     {worker, []edit{notReady("w-2"), backBy("w-2", 0)}, "w-1 cannot go down while w-2 is down"},
		"a node is being created":              {worker, []edit{notReady("w-2"), starting, noSlot}, "wait"},
		"another run drains a node":            {worker, []edit{drained("w-2")}, "wait"},
		"another run drains this node":         {pair, []edit{drained("w-1")}, "wait"},
		"the call of a stopped VM is due":      {worker, []edit{off("w-2"), call("w-2", gate.CallDue)}, "wait for w-2"},
		"it can get no slot":                   {worker, []edit{off("w-2"), call("w-2", gate.CallDue), noSlot}, "w-1 cannot go down while w-2 is down"},
		"it has a slot":                        {worker, []edit{off("w-2"), call("w-2", gate.CallBegun), noSlot}, "wait for w-2"},
		"a successor is due":                   {worker, []edit{replacement("w-9", gate.CallDue)}, "wait for w-9"},
		"a successor can get no slot":          {worker, []edit{replacement("w-9", gate.CallDue), noSlot}, "w-1 waits for the replacement of w-9"},
		"a waiter is about to free a slot":     {worker, []edit{replacement("w-9", gate.CallDue), noSlot, waiting(removal("w-3"))}, "wait for w-9"},
		"a successor's create has failed":      {worker, []edit{replacement("w-9", gate.NoCall)}, "w-1 waits for the replacement of w-9"},
		"a successor waits for this very call": {with(worker, func(r *gate.Request) { r.BlocksCreates = true }), []edit{replacement("w-9", gate.CallDue)}, "w-1 waits for the replacement of w-9"},
		"a successor that exists":              {worker, []edit{replacement("w-2", gate.NoCall)}, "go"},
		"a replacement is one of two":          {pair, []edit{replacement("w-9", gate.NoCall)}, "go"},
		"a control plane's replacement":        {removal("cp-1"), []edit{replacement("cp-9", gate.NoCall)}, "cp-1 waits for the replacement of cp-9"},

		"another run has the Lease":        {worker, []edit{lease(gate.LeaseTaken), off("w-1")}, "wait"},
		"there can be no Lease":            {worker, []edit{lease(gate.LeaseNone)}, "go"},
		"an outage admits no running node": {controlPlane, []edit{unknown, notReady("cp-1")}, "wait"},
		"an outage admits one that is off": {controlPlane, []edit{unknown, off("cp-1"), off("cp-2")}, "go, being down"},
		"an outage lets a roll resume":     {controlPlane, []edit{unknown, midRoll("cp-1")}, "go, being down"},
		"but not drain again":              {with(controlPlane, func(r *gate.Request) { r.Draining = true }), []edit{unknown, midRoll("cp-1")}, "wait"},
		"a teardown goes on in an outage":  {teardown, []edit{unknown}, "go"},
		"a teardown waits for another run": {teardown, []edit{lease(gate.LeaseTaken)}, "wait"},
	} {
		s := gate.Snapshot{Lease: gate.LeaseOurs, FreeSlot: true}
		for _, name := range []string{"cp-1", "cp-2", "cp-3", "w-1", "w-2", "w-3"} {
			s.Nodes = append(s.Nodes, gate.Node{Name: name, ControlPlane: isControlPlane(name)})
		}
		for _, edit := range c.edits {
			edit(&s)
		}
		s.Waiting = append(s.Waiting, c.request)
		if got := inWords(gate.Decide(s, c.request, now)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnEmptySnapshotAdmitsNoRoll(t *testing.T) {
	if got := inWords(gate.Decide(gate.Snapshot{}, roll("w-1", 1), now)); got != "wait" {
		t.Errorf("got %q", got)
	}
}
