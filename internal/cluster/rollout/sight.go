package rollout

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/gate"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// healthSnapshot is one look at the cluster, which the waiters share.
type healthSnapshot struct {
	lease gate.Lease
	// outage says why the Lease is unknown.
	outage error
	peers  []Peer

	// The rest tells whom it serves: it was taken at a time, after so many changes, and for one kind of ticket.
	at      time.Time
	changes int
	client  *kube.Client
	depth   depth
}

// depth is how much of the cluster a ticket needs to know.
type depth int

const (
	leaseOnly depth = iota
	withPeers
	withEtcd
)

func depthFor(r gate.Request) depth {
	switch {
	case !r.CheckHealth:
		return leaseOnly
	case r.ControlPlane && r.Returns:
		return withEtcd
	}
	return withPeers
}

// look brings the gate's snapshot of the cluster up to date, and picks up after an interrupted run.
func (g *Gate) look(ctx context.Context, t *ticket) (err error) {
	m := t.member
	g.mu.Lock()
	now := healthSnapshot{at: time.Now(), changes: g.changes, client: m.client, depth: depthFor(g.request(t))}
	g.mu.Unlock()
	if old := g.seen; old.changes == now.changes && old.client == now.client && old.depth >= now.depth && now.at.Sub(old.at) < time.Second {
		return nil
	}
	g.seen = healthSnapshot{}
	if err = m.checkOwn(ctx); err == nil {
		now.lease, err = g.lease.acquire(ctx, m)
	}
	switch {
	case errors.Is(err, kubenode.ErrOtherCluster):
	case err != nil:
		err = g.lookWithoutAPI(ctx, t, &now, err)
	case now.lease != gate.LeaseTaken && now.depth > leaseOnly:
		err = g.lookAtPeers(ctx, m, &now)
	}
	if err == nil {
		g.seen = now
	}
	return err
}

// lookWithoutAPI asks Proxmox alone, which is enough to let in a node that is down.
func (g *Gate) lookWithoutAPI(ctx context.Context, t *ticket, now *healthSnapshot, cause error) (err error) {
	now.outage = t.member.client.Explain("take the Lease "+leaseName, cause)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case kube.IsUnavailable(cause):
		now.outage = unreachableError{now.outage}
	case !apierrors.IsForbidden(cause) && !t.WithoutAPI:
		return now.outage
	}
	g.mu.Lock()
	clear(g.cordons) // Their owners cannot renew them now.
	g.mu.Unlock()
	if now.depth > leaseOnly {
		now.peers, err = t.member.vms(ctx)
	}
	return err
}

func (g *Gate) lookAtPeers(ctx context.Context, m *member, now *healthSnapshot) (err error) {
	if now.peers, err = m.health(ctx); err != nil {
		return err
	}
	if now.depth == withEtcd {
		m.judgeMembership(ctx, now.peers)
	}
	if g.pickUp(ctx, m, now.peers) {
		now.changes = -1 // What was seen no longer holds.
	}
	for i, p := range now.peers { // Only here: such a Node is no loss to etcd, and can be drained.
		if p.WhyDown == "" && p.found != nil {
			trouble := taintTrouble(p.found)
			now.peers[i].WhyDown, now.peers[i].onlyTainted = trouble, trouble != ""
		}
	}
	vacant, err := m.vacancies(ctx, now.peers)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.vacant = vacant
	return nil
}

// pickUp finishes or calls off the rolls that an interrupted run left, and tells whether any ended.
// Whoever is here does it, since a node's own call may have no slot until this one returns.
func (g *Gate) pickUp(ctx context.Context, m *member, peers []Peer) (ended bool) {
	for i, p := range peers {
		ours := p.found != nil && cordonedByUs(p.found)
		switch {
		case g.check(func() bool { return g.isActive(p.Name) }):
		case ours && g.cordonInUse(p.found):
			peers[i].drainedElsewhere = true
		case p.ResumeRoll != nil:
			finished, err := p.ResumeRoll(ctx)
			if ended = ended || finished; err != nil {
				peers[i].WhyDown += " (" + err.Error() + ")"
			}
		case ours && p.WhyDown == "" && p.UUID != "":
			m.cluster.member(p.Identity).uncordon(ctx)
		}
	}
	return ended
}

// health is peers, judged by the guest agents where there is no Kubernetes access.
func (m *member) health(ctx context.Context) ([]Peer, error) {
	peers, err := m.peers(ctx)
	if m.client != nil || err != nil {
		return peers, err
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i := range peers {
		if p := &peers[i]; p.WhyDown == "" && p.AgentAnswers != nil {
			group.Go(func() error {
				if !p.AgentAnswers(ctx) {
					p.WhyDown = "its guest agent does not answer"
				}
				return nil
			})
		}
	}
	return peers, group.Wait()
}
