package rollout

import (
	"context"
	"slices"
	"time"

	"terraform-provider-pve/internal/cluster/gate"
)

// callTimeout ends the wait for a call that is due. Terraform tells a provider neither of -target
// nor of a create that it holds back, so the call may never come. It can only end in a refusal.
const callTimeout = time.Minute

// CallBegun tells the gate that Terraform has given a node a slot.
func (g *Gate) CallBegun(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls[name] = gate.CallBegun
}

// CallEnded tells the gate that a node's call has returned. last is false when a create may follow it.
func (g *Gate) CallEnded(name string, last bool) {
	g.update(func() {
		if delete(g.calls, name); last {
			g.calls[name] = gate.NoCall
		}
	})
}

// callFor goes by what this run has seen, and else by whether every plan has a call for the node.
func (g *Gate) callFor(name string, due bool) gate.Call {
	call, seen := g.calls[name]
	switch {
	case slices.ContainsFunc(g.waiting, func(t *ticket) bool { return t.Name == name }):
		return gate.CallBegun
	case !seen && due:
		return gate.CallDue
	}
	return call
}

// waitForRemovals tells whether this run removes all of the named control planes too. It is for a
// destroy, in which their calls are due.
func (g *Gate) waitForRemovals(ctx context.Context, names []string) (all bool) {
	g.gates.countWaiting(1, 0)
	counted, idleSince := true, time.Now()
	err := g.await(ctx, func() (bool, error) {
		g.mu.Lock()
		defer g.mu.Unlock()
		missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return g.leaving[name] })
		if all = len(missing) == 0; !all && len(g.active)+len(g.waiting) > 0 {
			idleSince = time.Now()
			return false, nil
		}
		cannotCome := func(name string) bool { return !g.callFor(name, true).Comes(g.gates.hasFreeSlot()) }
		if all || slices.ContainsFunc(missing, cannotCome) || time.Since(idleSince) > callTimeout {
			g.gates.countWaiting(-1, 0) // Under the lock, so that only one waiter gives up its slot.
			counted = false
		}
		return !counted, nil
	})
	if counted {
		g.gates.countWaiting(-1, 0)
	}
	return all && err == nil
}
