package queue

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/gate"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/lease"
)

// Ticket is one node's request to go down, from Enter to Leave.
type Ticket struct {
	gate.Request
	// Node, VMs and Etcd are the caller's ways to look at the cluster.
	Node *kubenode.Handle
	VMs  health.VMs
	Etcd etcd.Access
	// AlreadyDown is set by Enter if the node was let in because it is down anyway.
	AlreadyDown bool

	queue *Queue
	// hold is the Lease that it was let in under, if any. admittedInOutage is true if the Lease could not be read.
	hold               *lease.Hold
	admittedInOutage   bool
	stopRenewingCordon func()
	// stalledOn is what it has been waiting for since stalledSince, if that may never come.
	stalledOn    string
	stalledSince time.Time
}

// GuardDrain runs drain, and stops it if another run takes the Lease. Without the Lease, it renews the
// node's cordon until Leave, so that other runs leave that alone.
func (t *Ticket) GuardDrain(ctx context.Context, drain func(context.Context) error) error {
	q := t.queue
	if t.admittedInOutage && !t.WithoutAPI && t.Node.Client != nil {
		// It was let in for being down, which may no longer be so. It has to queue again.
		q.update(func() { q.active, t.Draining = without(q.active, t), true })
		if err := q.Enter(ctx, t); err != nil {
			return err
		}
	}
	if t.hold == nil {
		if t.Node.Client != nil {
			t.stopRenewingCordon = q.Cordons.KeepRenewing(ctx, *t.Node)
		}
		return drain(ctx)
	}
	if err := t.ConfirmLease(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.hold.Lost, cancel)()
	err := drain(ctx)
	if t.hold.Lost.Err() != nil {
		q.Cordons.Undo(ctx, t.Node)
		return takenOver(t.Name)
	}
	return err
}

// ConfirmLease renews the Lease. It comes before and after a drain, and in a rebuild once more before the node
// leaves etcd and is powered off.
func (t *Ticket) ConfirmLease(ctx context.Context) error {
	if t.hold == nil || t.Node.Client == nil {
		return nil
	}
	const action = "renew the Lease " + lease.Name
	err := t.hold.Renew(ctx)
	if (kube.IsUnavailable(err) || apierrors.IsConflict(err)) && !t.WithoutAPI {
		err = t.Node.Retry(ctx, action, t.hold.Renew)
	}
	switch {
	case t.hold.Lost.Err() != nil:
		return takenOver(t.Name)
	case t.WithoutAPI:
		return nil
	case errors.Is(err, kubenode.ErrUnreachable):
		return err
	}
	return t.Node.Client.Explain(action, err)
}

func takenOver(node string) error {
	return problem.New("Another run has taken over from this one",
		"The Lease %s in kube-system is no longer this run's, so %s was not taken down. Run again when the other run has ended.", lease.Name, node)
}
