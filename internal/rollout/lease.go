package rollout

import (
	"context"
	"crypto/rand"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"terraform-provider-pve/internal/kube"
	"terraform-provider-pve/internal/problem"
)

const (
	leaseName     = "terraform-provider-pve-rollout"
	leaseDuration = 15 * time.Second
)

// lease extends the gate across provider aliases and runs. client-go's leader election does not
// fit: it gives up when the API server is away, which a lone control plane's reboot brings about.
// Only the holder of Gate.judging touches it.
type lease struct {
	holder string
	leases coordinationclient.LeaseInterface
	// stop ends the renewals, and is nil while the lease is not held.
	stop func()
	// version and since are the last change seen, by our own clock, since clocks differ.
	version string
	since   time.Time
	asked   time.Time
}

// acquire tries once. Where there can be no lease, the gate does without.
func (l *lease) acquire(ctx context.Context, m *member) (bool, error) {
	if l.stop != nil || m.client == nil {
		return true, nil
	}
	if time.Since(l.asked) < lookEach {
		return false, nil
	}
	if l.holder == "" {
		l.holder = rand.Text()
	}
	l.leases = m.client.CoordinationV1().Leases(metav1.NamespaceSystem)
	brief, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	held, err := l.take(brief)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || err == nil && !held:
		l.asked = time.Now()
		return false, nil
	case apierrors.IsForbidden(err):
		problem.Warn(ctx, problem.New("Other runs are not kept out of this roll",
			"Let the kubeconfig's user get, create and update the Lease %s in kube-system.", leaseName))
		return true, nil
	case kube.IsUnavailable(err): // The health check that follows decides what that means.
		return true, nil
	case err != nil:
		return false, m.client.Explain("take the Lease "+leaseName, err)
	}
	l.keep(ctx)
	return true, nil
}

func (l *lease) take(ctx context.Context) (bool, error) {
	spec := coordinationv1.LeaseSpec{
		HolderIdentity: &l.holder, LeaseDurationSeconds: new(int32(leaseDuration.Seconds())), RenewTime: new(metav1.NowMicro()),
	}
	found, err := l.leases.Get(ctx, leaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = l.leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName}, Spec: spec}, metav1.CreateOptions{})
		return true, err
	} else if err != nil {
		return false, err
	}
	if found.ResourceVersion != l.version {
		l.version, l.since = found.ResourceVersion, time.Now()
	}
	if holder := found.Spec.HolderIdentity; holder != nil && *holder != "" && *holder != l.holder && time.Since(l.since) < leaseDuration {
		return false, nil
	}
	found.Spec = spec
	_, err = l.leases.Update(ctx, found, metav1.UpdateOptions{})
	return true, err
}

// keep renews the lease until stop. A renewal that fails is made good by the next.
func (l *lease) keep(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	l.stop = func() {
		cancel()
		<-ended
	}
	go func() {
		defer close(ended)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(leaseDuration / 5):
				l.write(ctx, func(spec *coordinationv1.LeaseSpec) { spec.RenewTime = new(metav1.NowMicro()) })
			}
		}
	}()
}

// write changes the lease if it is still ours. If that fails, it lapses by itself.
func (l *lease) write(ctx context.Context, change func(*coordinationv1.LeaseSpec)) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	found, err := l.leases.Get(ctx, leaseName, metav1.GetOptions{})
	if err == nil && found.Spec.HolderIdentity != nil && *found.Spec.HolderIdentity == l.holder {
		change(&found.Spec)
		_, _ = l.leases.Update(ctx, found, metav1.UpdateOptions{})
	}
}

// releaseLease lets other runs in, once no node of this one is in its turn.
func (g *Gate) releaseLease(ctx context.Context) {
	g.judging <- struct{}{}
	defer func() { <-g.judging }()
	if l := &g.lease; l.stop != nil && g.check(func() bool { return len(g.active) == 0 }) {
		l.stop()
		l.stop, g.seen = nil, sight{}
		l.write(context.WithoutCancel(ctx), func(spec *coordinationv1.LeaseSpec) { spec.HolderIdentity = nil })
	}
}
