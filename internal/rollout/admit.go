package rollout

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/problem"
)

// errUnsafe is in every refusal to take a node down for the sake of the rest of its cluster.
var errUnsafe = errors.New("the cluster cannot spare the node")

func unsafe(attribute, summary, format string, args ...any) error {
	p := problem.At(attribute, summary, format, args...)
	p.Cause = errUnsafe
	return p
}

// sight is one look at the cluster, which the waiters share.
type sight struct {
	peers []Peer
	at    time.Time
	// etcd tells that the control planes were judged by their membership too.
	etcd bool
}

// admit lets the ticket in, refuses it, or leaves it waiting.
func (g *Gate) admit(ctx context.Context, t *ticket) (bool, error) {
	if !g.check(func() bool { return g.hasRoom(t) }) {
		return false, nil
	}
	select {
	case g.judging <- struct{}{}:
		defer func() { <-g.judging }()
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	if !g.check(func() bool { return g.hasRoom(t) }) {
		return false, nil
	}
	if t.careful || t.controlPlane {
		if held, err := g.lease.acquire(ctx, t.member); !held || err != nil {
			g.seen = sight{}
			return false, err
		}
	}
	if t.careful {
		if err := g.look(ctx, t); err != nil {
			return false, err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if t.careful {
		if ready, err := g.judge(t); !ready || err != nil {
			return false, err
		}
	}
	if g.yields(t) {
		return false, nil
	}
	g.waiting, g.active = without(g.waiting, t), append(g.active, t)
	g.lastChange = time.Now()
	return true, nil
}

func (g *Gate) check(condition func() bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return condition()
}

func (g *Gate) isActive(name string) bool {
	return slices.ContainsFunc(g.active, func(t *ticket) bool { return t.name() == name })
}

func (g *Gate) inHand(name string) bool {
	return g.isActive(name) || slices.ContainsFunc(g.waiting, func(t *ticket) bool { return t.name() == name })
}

// look brings the gate's sight of the cluster up to date, and picks up after an interrupted run.
func (g *Gate) look(ctx context.Context, t *ticket) error {
	if g.check(func() bool { return g.seen.at.After(g.lastChange) }) && time.Since(g.seen.at) < time.Second && (g.seen.etcd || !t.controlPlane || !t.returns) {
		return nil
	}
	at := time.Now()
	peers, err := t.member.health(ctx)
	if err != nil {
		return err
	}
	if t.controlPlane && t.returns {
		t.member.judgeMembership(ctx, peers)
	}
	if g.pickUp(ctx, t, peers) {
		at = time.Time{} // What was seen no longer holds.
	}
	vacant := t.member.vacancies(ctx, peers)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.seen, g.vacant = sight{peers, at, t.controlPlane && t.returns}, vacant
	return nil
}

// pickUp finishes or calls off the rolls that an interrupted run left, and tells whether any ended.
// Whoever is here does it, since a node's own call may have no slot until this one returns.
func (g *Gate) pickUp(ctx context.Context, t *ticket, peers []Peer) (ended bool) {
	for i, p := range peers {
		switch {
		case g.check(func() bool { return g.isActive(p.Name) }):
		case p.Resume != nil:
			finished, err := p.Resume(ctx)
			if ended = ended || finished; err != nil {
				peers[i].Trouble += " (" + err.Error() + ")"
			}
		case p.Trouble == "" && p.found != nil && cordonedByUs(p.found) && p.UUID != "":
			t.member.cluster.member(p.Node).uncordon(ctx)
		}
	}
	return ended
}

// health is peers, judged by the guest agents where Kubernetes cannot be asked.
func (m *member) health(ctx context.Context) ([]Peer, error) {
	if m.client != nil && m.probe(ctx) != nil {
		// The API server may be down because this very node is.
		vms, err := m.vms(ctx)
		if i := slices.IndexFunc(vms, named(m.node.Name)); err != nil || i >= 0 && vms[i].Trouble != "" {
			return vms, err
		}
	}
	peers, err := m.peers(ctx)
	if m.client != nil || err != nil {
		return peers, err
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i := range peers {
		if p := &peers[i]; p.Trouble == "" && p.Answers != nil {
			group.Go(func() error {
				if !p.Answers(ctx) {
					p.Trouble = "its guest agent does not answer"
				}
				return nil
			})
		}
	}
	return peers, group.Wait()
}

// judge decides on the cluster's real health, so that a failed or interrupted roll takes no second
// node down.
func (g *Gate) judge(t *ticket) (bool, error) {
	if !g.seen.at.After(g.lastChange) {
		return false, nil
	}
	if t.down = g.isDown(t); t.down {
		return true, nil
	}
	if g.failed != "" && t.returns {
		return false, unsafe("", "The roll stopped at "+g.failed, "%s was left running. Mend what the error of %s names and apply again: the roll resumes there.", t.name(), g.failed)
	}
	blockers, successor := g.blockers(t), g.missingSuccessor(t)
	if len(blockers) == 0 && successor == "" {
		return true, nil
	}
	hopeful := func(p Peer) bool {
		return g.inHand(p.Name) && (p.Off || p.Resume != nil || !slices.ContainsFunc(blockers, hasRoll)) || g.starting[p.Name] || time.Now().Before(g.booting[p.Name]) || time.Now().Before(p.Until)
	}
	if len(g.active) > 0 || len(g.starting) > 0 || slices.ContainsFunc(blockers, hopeful) || time.Since(g.lastChange) < quiet {
		return false, nil
	}
	if len(blockers) == 0 {
		// One waiter gives up its slot, and the rest give the create a moment to get it.
		g.lastChange = time.Now()
		return false, unsafe("", t.name()+" waits for the replacement of "+successor,
			"Terraform has not begun to create it, so %s was left running. Apply again to go on.\n\n"+
				"If this apply also creates or changes something that the nodes depend on, Terraform holds that back until all of them are destroyed: "+
				"apply it first, with -target. If %s is no longer wanted, run: kubectl -n kube-system delete lease %s", t.name(), successor, vacancyPrefix+successor)
	}
	lines := make([]string, len(blockers))
	for i, p := range blockers {
		lines[i] = "  - " + p.Name + ": " + p.Trouble
	}
	return false, unsafe("", t.name()+" cannot go down while "+blockers[0].Name+" is",
		"It was left running, because of:\n%s\n\nBring those back, or replace or remove them, and apply again.", strings.Join(lines, "\n"))
}

func hasRoll(p Peer) bool { return p.Resume != nil }

// isDown lets a node in that is down already: nothing more is lost, and it may be the cure. One
// whose VM runs may be down only in name, and does not get past a roll that has failed elsewhere.
func (g *Gate) isDown(t *ticket) bool {
	i := slices.IndexFunc(g.seen.peers, named(t.name()))
	if i < 0 || g.seen.peers[i].Trouble == "" {
		return false
	}
	self := g.seen.peers[i]
	unfinished := slices.ContainsFunc(g.down(t), hasRoll)
	return self.Off || !t.returns || g.failed == "" && (self.Resume != nil || !unfinished)
}

// missingSuccessor names a replaced node's successor that is not yet in Proxmox, if that leaves no
// room for the ticket.
func (g *Gate) missingSuccessor(t *ticket) string {
	missing := maps.Clone(g.awaited)
	maps.Copy(missing, g.vacant)
	maps.DeleteFunc(missing, func(name string, _ bool) bool { return slices.ContainsFunc(g.seen.peers, named(name)) })
	full := t.returns && (t.controlPlane || len(missing)+len(g.active)+len(g.down(t)) >= t.limit)
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if controlPlane := missing[name]; controlPlane || full {
			return name
		}
	}
	return ""
}

// down returns the other nodes that are down with nobody working on them.
func (g *Gate) down(t *ticket) []Peer {
	return slices.DeleteFunc(slices.Clone(g.seen.peers), func(p Peer) bool {
		return p.Trouble == "" || p.Name == t.name() || g.isActive(p.Name)
	})
}

// blockers returns those of the nodes that are down which forbid this one to join them.
func (g *Gate) blockers(t *ticket) []Peer {
	down := g.down(t)
	controlPlanes := slices.DeleteFunc(slices.Clone(down), func(p Peer) bool { return !p.ControlPlane })
	if t.returns && (t.controlPlane || len(down)+len(g.active) >= t.limit) {
		return down
	}
	return controlPlanes
}
