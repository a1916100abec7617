package rollout

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/cluster/gate"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// Roll is a node that goes down and comes back.
type Roll struct {
	Node           kubenode.Identity
	ControlPlane   bool
	MaxUnavailable int
}

// Permit is the gate's leave for one roll. It lasts one Update call: Terraform would deadlock on a
// turn held from one call to the next.
type Permit struct {
	member *member
	ticket *ticket
	seat   seat
}

// Acquire waits until the cluster can spare the node. The caller then has to Leave.
func (c Cluster) Acquire(ctx context.Context, r Roll) (*Permit, error) {
	m := c.member(r.Node)
	m.rolling, m.forced = true, false // The variable frees nodes that go for good, and no others.
	t := &ticket{member: m, Request: gate.Request{
		Name: r.Node.Name, ControlPlane: r.ControlPlane, Returns: true, MaxUnavailable: max(r.MaxUnavailable, 1), CheckHealth: true,
	}}
	return &Permit{member: m, ticket: t}, c.Queue.enter(ctx, t)
}

// Release ends the turn. An error stops the roll of the nodes that still wait.
func (t *Permit) Release(ctx context.Context, err error) {
	t.member.cluster.Queue.leave(ctx, t.ticket, err)
}

// CheckEtcd refuses, before anything is touched, what etcd would not survive.
func (t *Permit) CheckEtcd(ctx context.Context, rebuild bool) (err error) {
	m := t.member
	if !t.ticket.ControlPlane {
		return nil
	}
	if server := m.serverAddress(); rebuild && server.IsGlobalUnicast() && slices.Contains(m.node.Addresses, server.String()) {
		return problem.At("kubernetes", "The kubeconfig reaches the cluster through "+m.node.Name,
			"Its rebuild would cut the provider off halfway. Set kubernetes.server to a VIP, a load balancer or another control plane for this node.")
	}
	t.seat, err = m.findSeat(ctx)
	switch {
	case !rebuild && t.ticket.down && errors.Is(err, etcd.ErrUnreachable):
		return nil
	case err != nil:
		return err
	case rebuild:
		return t.seat.membership().CheckRebuild()
	}
	return t.seat.membership().CheckStop()
}

// serverAddress is the zero address unless the API server is named by one.
func (m *member) serverAddress() (address netip.Addr) {
	if m.client == nil {
		return address
	}
	if server, err := url.Parse(m.client.Server()); err == nil {
		address, _ = netip.ParseAddr(server.Hostname())
	}
	return address
}

// PriorState is what has to be remembered of a Node until its roll is over.
type PriorState struct {
	// BootID tells the next boot's Ready from this one's, which outlasts the VM by most of a minute.
	BootID string
	// Cordoned tells that someone else had cordoned it.
	Cordoned bool
	// Taints are the keys of the start-up taints that it had, with spaces between them.
	Taints string
}

// Drain empties the node, and checks etcd once more: in that time another member may have failed.
func (t *Permit) Drain(ctx context.Context, machine Machine, rebuild bool) (d PriorState, err error) {
	found, err := t.ticket.vacate(ctx, machine)
	if err != nil {
		return d, err
	}
	if found != nil {
		d = PriorState{BootID: found.Status.NodeInfo.BootID, Cordoned: found.Spec.Unschedulable && !cordonedByUs(found), Taints: startupTaintsOf(found)}
	}
	if err := t.CheckEtcd(ctx, rebuild); err != nil {
		return d, err
	}
	return d, t.ticket.proveLease(ctx)
}

// vacate drains the node for as long as the turn is proven to be this run's.
func (t *ticket) vacate(ctx context.Context, machine Machine) (*corev1.Node, error) {
	m, g := t.member, t.member.cluster.Queue
	if t.unproven && !t.WithoutAPI && m.client != nil {
		// It was let in during an outage, for being down. That may no longer be so.
		g.update(func() { g.active, t.Draining = without(g.active, t), true })
		if err := g.enter(ctx, t); err != nil {
			return nil, err
		}
	}
	if t.hold == nil {
		if m.client != nil {
			t.stopRenewing = m.keepCordon(ctx)
		}
		return m.vacate(ctx, machine)
	}
	if err := t.proveLease(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.hold.lost, cancel)()
	found, err := m.vacate(ctx, machine)
	if t.hold.lost.Err() != nil {
		m.uncordon(ctx)
		err = leaseLost(t.Name)
	}
	return found, err
}

// MoveEtcdLeader hands etcd's leadership on, before a restart.
func (t *Permit) MoveEtcdLeader(ctx context.Context) error {
	if t.seat.api == nil || t.seat.self == nil {
		return nil
	}
	return t.seat.api.MoveLeaderOff(ctx, t.seat.members, *t.seat.self)
}

// LeaveEtcd takes the member out, before a rebuild erases its data.
func (t *Permit) LeaveEtcd(ctx context.Context) error {
	if err := t.ticket.proveLease(ctx); err != nil {
		return err
	}
	return t.member.leaveEtcd(ctx, t.seat)
}

// DeleteNode deletes the Node of a machine that is off and about to get a new disk.
func (t *Permit) DeleteNode(ctx context.Context) error { return t.member.forget(ctx) }
