package rollout

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/gate"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// retirement is one Removal in flight.
type retirement struct {
	*member
	Removal
	// ending tells that every control plane goes, so that there is no quorum to keep.
	ending bool
}

// RetireOnce drains the node, takes it out of etcd, powers its machine off and deletes its Node, in
// that order: a kubelet that outlives its Node registers it again. On success the machine is off,
// also when it had no Node. When a step before that fails, the machine keeps running.
func (c Cluster) RetireOnce(ctx context.Context, removal Removal) error {
	r := &retirement{member: c.member(c.ResolveName(ctx, removal.Node)), Removal: removal}
	r.forced = r.forced || drain.RemovalForced(removal.Node.Name)
	if err := r.assess(ctx); err != nil {
		return err
	}
	if r.SuccessorsWait && !r.ControlPlane {
		r.Successor = ""
	}
	if r.ControlPlane && r.Successor == "" {
		c.Queue.update(func() { c.Queue.leaving[r.node.Name] = true })
	}
	err := r.inTurn(ctx)
	if errors.Is(err, errUnsafe) && r.endsControlPlane(ctx) {
		r.ending = true
		err = r.inTurn(ctx)
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok && errors.Is(err, errUnreachable) {
		return problem.New(p.Summary, "%w\n\nIf the cluster is gone for good, run again with %s=%s.", p.Cause, drain.ForceRemovalVariable, r.node.Name)
	}
	return err
}

// assess learns what the Node knows: its role, and whether its cluster is being torn down.
func (r *retirement) assess(ctx context.Context) error {
	r.teardown = r.Teardown || r.cluster.Queue.gates.tearsDown(r.node.Name)
	if r.client == nil {
		return nil
	}
	found, err := r.peek(ctx)
	// A rebuilt cluster at the old address refuses the old kubeconfig, which is as good as being away.
	if kube.IsUnavailable(err) || err != nil && (r.forced || r.teardown) {
		if err := r.goOnWithoutAPI(ctx); err != nil || r.client == nil {
			return err
		}
		found, _ = r.find(ctx) // If it stays away, the drain says so.
	}
	if found != nil {
		r.ControlPlane = r.ControlPlane || kubenode.IsControlPlane(found)
		r.teardown = r.teardown || metav1.HasAnnotation(found.ObjectMeta, teardownAnnotation)
	}
	return nil
}

// goOnWithoutAPI drops the client of an API server that does not answer, where there is ground to.
func (r *retirement) goOnWithoutAPI(ctx context.Context) error {
	g := r.cluster.Queue
	if r.teardown || r.ControlPlaneGone || g.check(func() bool { return g.headless }) {
		r.client = nil
		return nil
	}
	why := drain.ForceRemovalVariable + " names this node"
	if !r.forced {
		vms, err := r.vms(ctx)
		vms = slices.DeleteFunc(vms, func(p Peer) bool { return !p.ControlPlane })
		if err != nil || len(vms) == 0 || slices.ContainsFunc(vms, func(p Peer) bool { return !p.Off }) {
			return err
		}
		why = "all of its control planes are off"
		if err := r.requireVolumesGivenUp(r.Machine, why); err != nil {
			return err
		}
	}
	r.warnOfLeftover(ctx, "The Kubernetes API server cannot be reached, and "+why+", so it was not drained.")
	r.client = nil
	return nil
}

func (r *retirement) request() gate.Request {
	waived := r.forced || r.teardown || r.ending
	request := gate.Request{
		Name: r.node.Name, ControlPlane: r.ControlPlane, MaxUnavailable: r.MaxUnavailable,
		WithoutAPI: waived, BlocksCreates: r.BlocksCreates || r.SuccessorsWait,
	}
	if r.teardown {
		request.MaxUnavailable = 0
	} else if r.Successor != "" && (r.client != nil || r.MaxUnavailable > 0) {
		request.Returns, request.MaxUnavailable = true, max(r.MaxUnavailable, 1)
	}
	request.CheckHealth = !waived && (request.Returns || r.ControlPlane && r.client != nil)
	return request
}

func (r *retirement) inTurn(ctx context.Context) (err error) {
	g, t := r.cluster.Queue, &ticket{member: r.member, Request: r.request()}
	if err := g.enter(ctx, t); err != nil {
		return err
	}
	defer func() {
		if err == nil && t.Returns {
			g.expect(r.Successor, t)
		}
		g.leave(ctx, t, err)
	}()
	if err := r.retire(ctx, t); err != nil {
		return err
	}
	if t.Returns {
		r.openVacancy(ctx, r.Successor, r.ControlPlane)
	} else if r.patience > 0 {
		r.closeVacancy(ctx, r.node.Name)
	}
	if r.Destroy == nil {
		return nil
	}
	return r.Destroy(ctx)
}

func (r *retirement) retire(ctx context.Context, t *ticket) error {
	// The API server may have gone with a node that had its turn before.
	if r.client != nil && r.probe(ctx) != nil {
		if err := r.goOnWithoutAPI(ctx); err != nil {
			return err
		}
	}
	seat, err := r.checkEtcd(ctx)
	if err != nil {
		return err
	}
	found, err := t.vacate(ctx, r.Machine)
	if err == nil {
		err = t.proveLease(ctx)
	}
	if errors.Is(err, errUnreachable) {
		if checkErr := r.goOnWithoutAPI(ctx); r.client == nil {
			err = checkErr
		}
	}
	// If the Node of that name is another machine's, so is the member.
	if err == nil && !r.stranger && (seat.controller == nil || r.client != nil) {
		if err = r.leaveEtcd(ctx, seat); r.teardown && errors.Is(err, errUnreachable) {
			err = r.goOnWithoutAPI(ctx)
		}
	}
	if err != nil {
		if found != nil && !errors.Is(err, errUnreachable) {
			r.uncordon(ctx)
		}
		return err
	}
	if r.ControlPlane && r.Successor == "" && (r.ending || len(seat.others) == 0) {
		r.markNoControlPlane(ctx)
	}
	if r.Machine != nil {
		r.log(ctx, "Powering the machine off")
		if err := r.Machine.PowerOff(ctx); err != nil {
			return err
		}
	}
	// Also when there was no Node before: a machine that was booting may have registered since.
	err = r.forget(ctx)
	switch {
	case errors.Is(err, errUnreachable) && (r.teardown || r.ending):
		return nil
	case errors.Is(err, errUnreachable) && (r.forced || r.ControlPlane && r.Machine != nil):
		// The API server went with this control plane, so trying again could never succeed.
		r.warnOfLeftover(ctx, "The Kubernetes API server stopped answering before the Node was deleted.")
		return nil
	case err == nil && r.Machine == nil && found != nil && kubenode.ReadyStatus(found) != corev1.ConditionUnknown:
		r.warnOfKubelet(ctx)
	}
	return err
}
