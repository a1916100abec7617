package rollout

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/gate"
	"terraform-provider-pve/internal/cluster/kubenode"
)

const leaseName = "terraform-provider-pve-rollout"

var errLeaseLost = errors.New("the Lease " + leaseName + " is no longer this run's")

// lease extends the gate across provider aliases and runs. client-go's leader election does not
// fit: it gives up when the API server is away, which a lone control plane's reboot brings about.
type lease struct {
	// hold is nil while the Lease is not held.
	hold *hold
	// other follows the renewals of another holder.
	other heartbeat
	// lost tells that another run has taken it from this one, and may still have it.
	lost atomic.Bool
}

// acquire tries once. With LeaseUnknown it returns why.
func (l *lease) acquire(ctx context.Context, m *member) (gate.Lease, error) {
	if m.client == nil {
		return gate.LeaseNone, nil
	}
	held, err := l.renewOrTake(ctx, m)
	if apierrors.IsForbidden(err) {
		// An API server that is starting refuses everyone, so a refusal counts only once it serves the Nodes.
		if _, err := listNodes(ctx, m.client); err != nil {
			return gate.LeaseUnknown, err
		}
		held, err = l.renewOrTake(ctx, m)
	}
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || err == nil && !held:
		return gate.LeaseTaken, nil
	case apierrors.IsForbidden(err):
		problem.Warn(ctx, problem.New("Other runs are not kept out of this roll",
			"Let the kubeconfig's user get, create and update the Lease %s in kube-system.", leaseName))
		return gate.LeaseNone, nil
	case err != nil:
		l.other = heartbeat{} // Its holder cannot renew it during an outage, so that time does not count.
		return gate.LeaseUnknown, err
	}
	l.lost.Store(false)
	return gate.LeaseOurs, nil
}

func (l *lease) renewOrTake(ctx context.Context, m *member) (bool, error) {
	if l.hold != nil {
		if err := l.hold.renew(ctx); !errors.Is(err, errLeaseLost) {
			return true, err
		}
		l.hold.stop()
		l.hold = nil
	}
	h := &hold{leases: m.client.CoordinationV1().Leases(metav1.NamespaceSystem), holder: m.cluster.Queue.id}
	if held, err := l.take(ctx, h); !held || err != nil {
		return false, err
	}
	var cancel context.CancelFunc
	h.lost, cancel = context.WithCancel(context.WithoutCancel(ctx))
	h.lose = func() {
		l.lost.Store(true)
		cancel()
	}
	h.stop, l.hold = keepRenewing(ctx, h.renew), h
	return true, nil
}

func (l *lease) take(ctx context.Context, h *hold) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
	defer cancel()
	spec := coordinationv1.LeaseSpec{
		HolderIdentity: &h.holder, LeaseDurationSeconds: new(int32(leaseDuration.Seconds())), RenewTime: new(metav1.NowMicro()),
	}
	found, err := h.leases.Get(ctx, leaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = h.leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName}, Spec: spec}, metav1.CreateOptions{})
		return true, err
	} else if err != nil {
		return false, err
	}
	if holder := holderOf(found); holder != "" && holder != h.holder && !l.other.stopped(found.ResourceVersion) {
		return false, nil
	}
	found.Spec = spec
	_, err = h.leases.Update(ctx, found, metav1.UpdateOptions{})
	return true, err
}

func holderOf(found *coordinationv1.Lease) string {
	if found.Spec.HolderIdentity == nil {
		return ""
	}
	return *found.Spec.HolderIdentity
}

// hold is one unbroken time for which the Lease is this run's.
type hold struct {
	leases coordinationclient.LeaseInterface
	holder string
	// lost ends, through lose, once the Lease has been seen not to be ours.
	lost context.Context
	lose func()
	// stop ends the renewals.
	stop    func()
	writing sync.Mutex
}

// renew proves that the Lease is still ours, and will be for leaseDuration.
func (h *hold) renew(ctx context.Context) error {
	return h.write(ctx, func(spec *coordinationv1.LeaseSpec) { spec.RenewTime = new(metav1.NowMicro()) })
}

func (h *hold) write(ctx context.Context, change func(*coordinationv1.LeaseSpec)) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
	defer cancel()
	if h.lost.Err() != nil {
		return errLeaseLost
	}
	found, err := h.leases.Get(ctx, leaseName, metav1.GetOptions{})
	if ignoreGone(err) != nil {
		return err
	}
	if err != nil || holderOf(found) != h.holder {
		h.lose()
		return errLeaseLost
	}
	change(&found.Spec)
	_, err = h.leases.Update(ctx, found, metav1.UpdateOptions{})
	return err
}

// releaseLease lets other runs in, once no node of this one is in its turn. If that fails, it lapses by itself.
func (g *Gate) releaseLease(ctx context.Context) {
	g.deciding <- struct{}{}
	defer func() { <-g.deciding }()
	if h := g.lease.hold; h != nil && g.check(func() bool { return len(g.active) == 0 }) {
		h.stop()
		g.lease.hold, g.seen = nil, healthSnapshot{}
		_ = h.write(context.WithoutCancel(ctx), func(spec *coordinationv1.LeaseSpec) { spec.HolderIdentity = nil })
	}
}

// proveLease comes before each step that takes a node further down.
func (t *ticket) proveLease(ctx context.Context) error {
	m := t.member
	if t.hold == nil || m.client == nil {
		return nil
	}
	err := t.hold.renew(ctx)
	if (kube.IsUnavailable(err) || apierrors.IsConflict(err)) && !t.WithoutAPI {
		err = m.call(ctx, "renew the Lease "+leaseName, t.hold.renew)
	}
	switch {
	case t.hold.lost.Err() != nil:
		return leaseLost(t.Name)
	case t.WithoutAPI:
		return nil
	case errors.Is(err, errUnreachable):
		return err
	}
	return m.client.Explain("renew the Lease "+leaseName, err)
}

func leaseLost(name string) error {
	return problem.New("Another run has taken over from this one",
		"The Lease %s in kube-system is no longer this run's, so %s was not taken down. Run again when the other run has ended.", leaseName, name)
}
