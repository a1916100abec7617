package rollout

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// sight is one look at the cluster, which the waiters share.
type sight struct {
	peers []Peer
	at    time.Time
	// etcd tells that the control planes were judged by their membership too.
	etcd bool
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
