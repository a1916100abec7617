// Package lease keeps Terraform runs and provider aliases out of each other's way, with Leases in kube-system.
//
//   - lock.go: the one Lease that a run holds while it takes nodes down, how the run shows that it is
//     alive, and how another sees that it has died.
//   - replacements.go: a Lease for each node that has been destroyed and not yet created again.
package lease

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/gate"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// Name is that of the Lease behind a Lock.
const Name = "terraform-provider-pve-rollout"

const (
	// duration is how long the Lease, or a cordon that is renewed, outlasts its run.
	duration      = 15 * time.Second
	renewInterval = duration / 5
)

var errLost = errors.New("the Lease " + Name + " is no longer this run's")

// Lock is one run's side of the Lease. client-go's leader election does not fit: it gives up when the
// API server is away, as it is while a lone control plane restarts. Only WasTakenOver is safe for concurrent use.
type Lock struct {
	// RunID is the Lease's holderIdentity while this run has it.
	RunID string

	hold        *Hold
	otherHolder Heartbeat
	takenOver   atomic.Bool
}

// Hold returns nil while the Lease is not held.
func (l *Lock) Hold() *Hold { return l.hold }

// WasTakenOver reports whether another run has taken the Lease from this one, and may still have it.
func (l *Lock) WasTakenOver() bool { return l.takenOver.Load() }

// TryAcquire takes or renews the Lease. An error comes only with gate.LeaseUnknown.
func (l *Lock) TryAcquire(ctx context.Context, client *kube.Client) (gate.Lease, error) {
	if client == nil {
		return gate.LeaseNone, nil
	}
	held, err := l.renewOrTake(ctx, client)
	if apierrors.IsForbidden(err) {
		// An API server that is starting refuses everyone, so a refusal counts only once it serves the Nodes.
		if _, err := kubenode.TryList(ctx, client); err != nil {
			return gate.LeaseUnknown, err
		}
		held, err = l.renewOrTake(ctx, client)
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), err == nil && !held:
		return gate.LeaseTaken, nil
	case apierrors.IsForbidden(err):
		problem.Warn(ctx, problem.New("Other runs are not kept out of this roll",
			"Let the kubeconfig's user get, create and update the Lease %s in kube-system.", Name))
		return gate.LeaseNone, nil
	case err != nil:
		l.otherHolder = Heartbeat{} // Its holder cannot renew it during an outage, so that time does not count.
		return gate.LeaseUnknown, err
	}
	l.takenOver.Store(false)
	return gate.LeaseOurs, nil
}

// Release ends the Hold, which there must be. If the write fails, the Lease lapses by itself.
func (l *Lock) Release(ctx context.Context) {
	l.hold.stopRenewing()
	_ = l.hold.write(context.WithoutCancel(ctx), func(spec *coordinationv1.LeaseSpec) { spec.HolderIdentity = nil })
	l.hold = nil
}

func (l *Lock) renewOrTake(ctx context.Context, client *kube.Client) (bool, error) {
	if l.hold != nil {
		if err := l.hold.Renew(ctx); !errors.Is(err, errLost) {
			return true, err
		}
		l.hold.stopRenewing()
		l.hold = nil
	}
	leases := client.CoordinationV1().Leases(metav1.NamespaceSystem)
	if held, err := l.take(ctx, leases); !held || err != nil {
		return false, err
	}
	h := &Hold{lock: l, leases: leases}
	h.Lost, h.markLost = context.WithCancel(context.WithoutCancel(ctx))
	h.stopRenewing, l.hold = KeepRenewing(ctx, h.Renew), h
	return true, nil
}

func (l *Lock) take(ctx context.Context, leases coordinationclient.LeaseInterface) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
	defer cancel()
	spec := coordinationv1.LeaseSpec{
		HolderIdentity: new(l.RunID), LeaseDurationSeconds: new(int32(duration.Seconds())), RenewTime: new(metav1.NowMicro()),
	}
	found, err := leases.Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: Name}, Spec: spec}, metav1.CreateOptions{})
		return true, err
	} else if err != nil {
		return false, err
	}
	if holder := holderOf(found); holder != "" && holder != l.RunID && !l.otherHolder.Stopped(found.ResourceVersion) {
		return false, nil
	}
	found.Spec = spec
	_, err = leases.Update(ctx, found, metav1.UpdateOptions{})
	return true, err
}

func holderOf(found *coordinationv1.Lease) string {
	if found.Spec.HolderIdentity == nil {
		return ""
	}
	return *found.Spec.HolderIdentity
}

// Hold is one unbroken time for which the Lease is this run's. It is renewed in the background.
type Hold struct {
	// Lost is done once the Lease has been seen to be another's, or gone.
	Lost context.Context

	lock                   *Lock
	leases                 coordinationclient.LeaseInterface
	markLost, stopRenewing func()
	writing                sync.Mutex
}

// Renew proves that the Lease is still this run's, and will be for its duration.
func (h *Hold) Renew(ctx context.Context) error {
	return h.write(ctx, func(spec *coordinationv1.LeaseSpec) { spec.RenewTime = new(metav1.NowMicro()) })
}

func (h *Hold) write(ctx context.Context, change func(*coordinationv1.LeaseSpec)) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
	defer cancel()
	if h.Lost.Err() != nil {
		return errLost
	}
	found, err := h.leases.Get(ctx, Name, metav1.GetOptions{})
	if kubenode.IgnoreNotFound(err) != nil {
		return err
	}
	if err != nil || holderOf(found) != h.lock.RunID {
		h.lock.takenOver.Store(true)
		h.markLost()
		return errLost
	}
	change(&found.Spec)
	_, err = h.leases.Update(ctx, found, metav1.UpdateOptions{})
	return err
}

// Heartbeat follows a value that another run keeps changing. It goes by our own clock, since clocks differ.
type Heartbeat struct {
	value string
	since time.Time
}

// Stopped takes the value as just read, and reports whether it has been the same for too long.
func (h *Heartbeat) Stopped(value string) bool {
	if value != h.value {
		h.value, h.since = value, time.Now()
	}
	return time.Since(h.since) >= duration
}

// KeepRenewing calls renew until stop, after Ctrl-C too. A renewal that fails is made good by the next.
func KeepRenewing(ctx context.Context, renew func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for wait.Sleep(ctx, renewInterval) == nil {
			_ = renew(ctx)
		}
	}()
	return func() {
		cancel()
		<-ended
	}
}
