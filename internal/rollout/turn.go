package rollout

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/etcd"
	"terraform-provider-pve/internal/problem"
)

// Roll is a node that goes down and comes back.
type Roll struct {
	Node           Node
	ControlPlane   bool
	MaxUnavailable int
}

// Turn is the gate's leave for one roll. It lasts one Update call: Terraform would deadlock on a
// turn held from one call to the next.
type Turn struct {
	member *member
	ticket *ticket
	seat   seat
}

// Enter waits until the cluster can spare the node. The caller then has to Leave.
func (c Cluster) Enter(ctx context.Context, r Roll) (*Turn, error) {
	m := c.member(r.Node)
	m.rolling, m.forced = true, false // The variable frees nodes that go for good, and no others.
	t := &ticket{member: m, controlPlane: r.ControlPlane, returns: true, limit: max(r.MaxUnavailable, 1), careful: true}
	return &Turn{member: m, ticket: t}, c.Gate.enter(ctx, t)
}

// Leave ends the turn. An error stops the roll of the nodes that still wait.
func (t *Turn) Leave(ctx context.Context, err error) { t.member.cluster.Gate.leave(ctx, t.ticket, err) }

// Check refuses, before anything is touched, what etcd would not survive.
func (t *Turn) Check(ctx context.Context, rebuild bool) (err error) {
	m := t.member
	if !t.ticket.controlPlane {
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
		return errors.Join(m.checkLeave(t.seat, true), t.seat.checkOthers())
	}
	return t.seat.checkStop()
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

// Departure is what has to be remembered of a Node until its roll is over.
type Departure struct {
	// BootID tells the next boot's Ready from this one's, which outlasts the VM by most of a minute.
	BootID string
	// Cordoned tells that someone else had cordoned it.
	Cordoned bool
}

// Drain empties the node, and checks etcd once more: in that time another member may have failed.
func (t *Turn) Drain(ctx context.Context, machine Machine, rebuild bool) (d Departure, err error) {
	found, err := t.member.vacate(ctx, machine)
	if err != nil {
		return d, err
	}
	if found != nil {
		d = Departure{BootID: found.Status.NodeInfo.BootID, Cordoned: found.Spec.Unschedulable && !cordonedByUs(found)}
	}
	return d, t.Check(ctx, rebuild)
}

// Yield hands etcd's leadership on, before a restart.
func (t *Turn) Yield(ctx context.Context) error {
	if t.seat.api == nil || t.seat.self == nil {
		return nil
	}
	return t.seat.api.Yield(ctx, t.seat.members, *t.seat.self)
}

// LeaveEtcd takes the member out, before a rebuild erases its data.
func (t *Turn) LeaveEtcd(ctx context.Context) error { return t.member.leaveEtcd(ctx, t.seat) }

// Forget deletes the Node of a machine that is off and about to get a new disk.
func (t *Turn) Forget(ctx context.Context) error { return t.member.forget(ctx) }

// WhyNotBack says what the node still lacks after a roll, or nothing once it is back.
func (c Cluster) WhyNotBack(ctx context.Context, r Roll, d Departure) (string, error) {
	m := c.member(r.Node)
	if m.client != nil {
		brief, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		found, err := m.client.CoreV1().Nodes().Get(brief, r.Node.Name, metav1.GetOptions{})
		switch {
		case err != nil && ignoreGone(err) != nil:
			return "the API server did not answer (" + err.Error() + ")", nil
		case err != nil || !r.Node.Is(found):
			return "it had not registered its Node", nil
		case d.BootID != "" && found.Status.NodeInfo.BootID == d.BootID:
			return "its kubelet had not reported since the restart", nil
		case readiness(found) != corev1.ConditionTrue:
			return "its Node was not Ready", nil
		}
	}
	if !r.ControlPlane || c.Etcd.External {
		return "", nil
	}
	why, err := m.whyNoMember(ctx)
	if errors.Is(err, etcd.ErrUnreachable) || errors.Is(err, errUnreachable) {
		return "etcd or the API server did not answer", nil
	}
	return why, err
}

func (m *member) whyNoMember(ctx context.Context) (string, error) {
	s, err := m.findSeat(ctx)
	switch {
	case errors.Is(err, errUnsafe) || err == nil && s.api != nil && (s.self == nil || !s.self.Healthy || s.self.Learner):
		return "it was not a healthy etcd member", nil
	case err == nil && s.distribution != "" && s.self == nil && len(s.members) > 0:
		return "it was not an etcd member", nil
	}
	return "", err
}

// Restore makes the node as schedulable as it was before its roll.
func (c Cluster) Restore(ctx context.Context, node Node, d Departure) error {
	m := c.member(node)
	if m.client == nil {
		return nil
	}
	return m.withNode(ctx, "uncordon", func(ctx context.Context, found *corev1.Node) error {
		switch {
		case d.Cordoned && !found.Spec.Unschedulable: // A rebuild made a new Node.
			return m.patchCordon(ctx, found, "null", "true")
		case cordonedByUs(found):
			m.log(ctx, "Uncordoning the Node")
			return m.patchCordon(ctx, found, "null", "null")
		}
		return nil
	})
}

// WarnOfEtcd says at plan that a control plane's removal will be refused, or leave a member behind.
func (c Cluster) WarnOfEtcd(ctx context.Context, node Node, rebuild bool) {
	m := c.member(node)
	if c.Etcd.External || c.Etcd.Usable() {
		return
	}
	outcome := "Unless all control planes go, the apply refuses to destroy it"
	if m.client == nil {
		outcome = "Its VM is destroyed all the same, so unless a cleanup resource does it or all control planes go, do it yourself first"
	} else if found, err := m.peek(ctx); err == nil && (found == nil || distributionOf(found) != "") {
		return
	}
	if rebuild {
		outcome = "The apply refuses to rebuild it. Set etcd, or replace the node after running"
	}
	problem.Warn(ctx, problem.At("etcd", "No way to take "+node.Name+" out of etcd",
		"It has neither etcd credentials nor etcd.external. %s:\n\n%s", outcome, removeByHand(node.Name)))
}
