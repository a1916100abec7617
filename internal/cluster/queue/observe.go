package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/cordon"
	"terraform-provider-pve/internal/cluster/etcdmember"
	"terraform-provider-pve/internal/cluster/gate"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/lease"
	"terraform-provider-pve/internal/cluster/readiness"
)

// observation is one look at the cluster, which the waiters share for up to a second.
type observation struct {
	lease gate.Lease
	// outage says why the Lease is unknown.
	outage error
	peers  []observedPeer

	// The rest says when it was taken, after how many of this run's changes, and for what kind of ticket.
	at      time.Time
	changes int
	client  *kube.Client
	depth   depth
}

// observedPeer adds the fields of gate.Node that only matter to a roll.
type observedPeer struct {
	health.Peer
	drainedElsewhere, onlyTainted bool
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

// serves reports whether the observation can stand in for a new one.
func (o observation) serves(wanted observation) bool {
	return o.changes == wanted.changes && o.client == wanted.client && o.depth >= wanted.depth && wanted.at.Sub(o.at) < time.Second
}

// observeAndRepair takes the Lease if it can, and brings the queue's observation up to date. It needs deciding.
func (t *Ticket) observeAndRepair(ctx context.Context) error {
	q := t.queue
	q.mu.Lock()
	o := observation{at: time.Now(), changes: q.changes, client: t.Node.Client, depth: depthFor(q.request(t))}
	q.mu.Unlock()
	if q.observed.serves(o) {
		return nil
	}
	q.observed = observation{}
	err := t.Node.CheckCluster(ctx)
	if err == nil {
		o.lease, err = q.lock.TryAcquire(ctx, t.Node.Client)
	}
	switch {
	case errors.Is(err, kubenode.ErrOtherCluster):
	case err != nil:
		err = t.observeOutage(ctx, &o, err)
	case o.lease != gate.LeaseTaken && o.depth > leaseOnly:
		err = t.observePeers(ctx, &o)
	}
	if err == nil {
		q.observed = o
	}
	return err
}

// observeOutage asks Proxmox alone, which is enough to let in a node that is down.
func (t *Ticket) observeOutage(ctx context.Context, o *observation, cause error) error {
	o.outage = t.Node.Client.Explain("take the Lease "+lease.Name, cause)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case kube.IsUnavailable(cause):
		o.outage = kubenode.UnreachableError{Err: o.outage}
	case !apierrors.IsForbidden(cause) && !t.WithoutAPI:
		return o.outage
	}
	t.queue.Cordons.NoteOutage()
	if o.depth == leaseOnly {
		return nil
	}
	vms, err := t.VMs.List(ctx)
	for _, vm := range vms {
		o.peers = append(o.peers, observedPeer{Peer: vm})
	}
	return err
}

func (t *Ticket) observePeers(ctx context.Context, o *observation) error {
	peers, err := health.Gather(ctx, t.Node, t.VMs)
	if err != nil {
		return err
	}
	if t.Node.Client == nil {
		health.AskGuestAgents(ctx, peers)
	}
	if o.depth == withEtcd {
		etcdmember.Finder{Node: t.Node, VMs: t.VMs, Etcd: t.Etcd}.MarkNonVoters(ctx, peers)
	}
	for _, peer := range peers {
		p := observedPeer{Peer: peer}
		if t.finishInterruptedWork(ctx, &p) {
			o.changes = -1 // The cluster has changed, so this observation is outdated at once.
		}
		// A start-up taint counts only here: such a Node is no loss to etcd, and can be drained.
		if p.WhyDown == "" && p.Node != nil {
			if taint := readiness.DescribeNewTaint(p.Node, ""); taint != "" {
				p.WhyDown, p.onlyTainted = "its Node takes no pods while it has "+taint, true
			}
		}
		o.peers = append(o.peers, p)
	}
	q := t.queue
	missing, err := q.Replacements(t.Node).Missing(ctx, func(name string) bool { return slices.ContainsFunc(peers, health.Named(name)) })
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.replacedByAnyRun = missing
	return nil
}

// finishInterruptedWork resumes any node's roll, the waiter's own too, or lifts its cordon, if the run that began it has died.
// Any waiter does this, since the peer's own call may get no slot until this one returns.
func (t *Ticket) finishInterruptedWork(ctx context.Context, p *observedPeer) (rollEnded bool) {
	q := t.queue
	cordoned := p.Node != nil && cordon.IsByProvider(p.Node)
	switch {
	case q.locked(func() bool { return includes(q.active, p.Name) }):
	case cordoned && q.Cordons.IsByLiveRun(p.Node):
		p.drainedElsewhere = true
	case p.ResumeRoll != nil:
		ended, err := p.ResumeRoll(ctx)
		if err != nil {
			p.WhyDown += " (" + err.Error() + ")"
		}
		return ended
	case cordoned && p.WhyDown == "" && p.UUID != "":
		q.Cordons.Undo(ctx, &kubenode.Handle{Identity: p.Identity, Client: t.Node.Client, OutageLimit: t.Node.OutageLimit})
	}
	return false
}
