package rollout

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/etcdmember"
	"terraform-provider-pve/internal/cluster/gate"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/quorum"
	"terraform-provider-pve/internal/cluster/teardown"
)

// retirement is one attempt at a Removal.
type retirement struct {
	takedown
	Removal
	// forced is true for a node named in PVE_FORCE_REMOVAL.
	forced bool
	// allControlPlanesGo is true if this run removes every control plane, so that there is no quorum to keep.
	allControlPlanesGo bool
}

func (c Cluster) retireOnce(ctx context.Context, removal Removal) error {
	r := &retirement{takedown: c.newTakedown(c.ResolveName(ctx, removal.Node)), Removal: removal}
	r.forced = drain.RemovalForced(removal.Node.Name) || drain.RemovalForced(r.node.Name)
	r.Teardown = r.Teardown || c.Queue.Set.TearsDown(r.node.Name)
	if err := r.readNode(ctx); err != nil {
		return err
	}
	r.drainer.Forced, r.drainer.Teardown = r.forced, r.Teardown
	if r.SuccessorsWait && !r.ControlPlane {
		r.Successor = ""
	}
	if r.shrinksControlPlane() {
		c.Queue.NoteControlPlaneRemoval(r.node.Name)
	}
	err := r.queueAndRetire(ctx)
	if errors.Is(err, quorum.ErrUnsafe) && r.runRemovesAllControlPlanes(ctx) {
		r.allControlPlanesGo = true
		err = r.queueAndRetire(ctx)
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok && errors.Is(err, kubenode.ErrUnreachable) {
		return problem.New(p.Summary, "%w\n\nIf the cluster is gone for good, run again with %s=%s.", p.Cause, drain.ForceRemovalVariable, r.node.Name)
	}
	return err
}

// shrinksControlPlane reports whether the node is a control plane that nothing replaces.
func (r *retirement) shrinksControlPlane() bool { return r.ControlPlane && r.Successor == "" }

// readNode learns from the Node its role, and whether its cluster is being torn down.
func (r *retirement) readNode(ctx context.Context) error {
	found, err := r.node.TryGet(ctx)
	// A rebuilt cluster at the old address refuses the old kubeconfig, which is as good as being away.
	if kube.IsUnavailable(err) || err != nil && (r.forced || r.Teardown) {
		if err := r.giveUpAPIIfAllowed(ctx); err != nil || r.node.Client == nil {
			return err
		}
		found, _ = r.node.Get(ctx) // If the API server stays away, the drain says so.
	}
	if found != nil {
		r.ControlPlane = r.ControlPlane || kubenode.IsControlPlane(found)
		r.Teardown = r.Teardown || teardown.IsAnnotated(found)
	}
	return nil
}

// giveUpAPIIfAllowed drops the client of an API server that does not answer, so that the removal goes on
// without a drain. That takes a teardown, a forced removal, or a control plane that is gone or all off.
func (r *retirement) giveUpAPIIfAllowed(ctx context.Context) error {
	if r.Teardown || r.ControlPlaneGone || r.cluster.Queue.ControlPlaneGone() {
		r.node.Client = nil
		return nil
	}
	why := drain.ForceRemovalVariable + " names this node"
	if !r.forced {
		vms, err := r.cluster.VMs.List(ctx)
		controlPlanes := slices.DeleteFunc(vms, func(p health.Peer) bool { return !p.ControlPlane })
		if err != nil || len(controlPlanes) == 0 || !health.AllOff(controlPlanes) {
			return err
		}
		why = "all of its control planes are off"
		if !isGone(r.Machine) && !r.cluster.Drain.DeleteLocalVolumes {
			return problem.Refuse(drain.LocalVolumesSetting, "Cannot tell whether "+r.node.Name+" has local volumes",
				"The Kubernetes API server cannot be reached, and %s. Nothing was erased. Start a control plane and run again. To give up whatever is on the node, %s",
				why, drain.HowToOverrideRemoval(r.node.Name, drain.LocalVolumesSetting+" = true"))
		}
	}
	r.warnOfLeftoverNode(ctx, "The Kubernetes API server cannot be reached, and "+why+", so it was not drained.")
	r.node.Client = nil
	return nil
}

// request makes a replacement wait as a roll does. Of the other removals, only a control plane's depends on its peers' health.
func (r *retirement) request() gate.Request {
	skipsChecks := r.forced || r.Teardown || r.allControlPlanesGo
	hasAPI := r.node.Client != nil
	request := gate.Request{
		Name: r.node.Name, ControlPlane: r.ControlPlane, MaxUnavailable: r.MaxUnavailable,
		WithoutAPI: skipsChecks, BlocksCreates: r.BlocksCreates || r.SuccessorsWait,
	}
	if r.Teardown {
		request.MaxUnavailable = 0
	} else if r.Successor != "" && (hasAPI || r.MaxUnavailable > 0) {
		request.Returns, request.MaxUnavailable = true, max(r.MaxUnavailable, 1)
	}
	request.CheckHealth = !skipsChecks && (request.Returns || r.ControlPlane && hasAPI)
	return request
}

func (r *retirement) queueAndRetire(ctx context.Context) (err error) {
	q, request := r.cluster.Queue, r.request()
	if err := r.enter(ctx, request); err != nil {
		return err
	}
	defer func() {
		if err == nil && request.Returns {
			q.ExpectReplacement(r.Successor, request.ControlPlane)
		}
		q.Leave(ctx, r.ticket, err)
	}()
	if err := r.retire(ctx); err != nil {
		return err
	}
	if request.Returns {
		q.Replacements(r.node).Add(ctx, r.Successor, r.ControlPlane)
	} else if apiServerStays := r.node.OutageLimit > 0; apiServerStays {
		q.Replacements(r.node).Remove(ctx, r.node.Name)
	}
	if r.Destroy == nil {
		return nil
	}
	return r.Destroy(ctx)
}

// retire is the steps of a removal, once the gate has let it in.
func (r *retirement) retire(ctx context.Context) error {
	// The API server may have gone with a node that was let in before this one.
	if r.node.APIServerIsDown(ctx) {
		if err := r.giveUpAPIIfAllowed(ctx); err != nil {
			return err
		}
	}
	membership, err := r.checkEtcd(ctx)
	if err != nil {
		return err
	}
	before, err := r.drainAndConfirmLease(ctx)
	if err == nil {
		err = r.leaveEtcd(ctx, membership)
	}
	if err != nil {
		if before != nil && !errors.Is(err, kubenode.ErrUnreachable) {
			r.cluster.Queue.Cordons.Undo(ctx, r.node)
		}
		return err
	}
	if r.shrinksControlPlane() && (r.allControlPlanesGo || len(membership.OtherControlPlanes) == 0) {
		r.noteControlPlaneEnds(ctx)
	}
	if r.Machine != nil {
		r.node.Log(ctx, "Powering the machine off")
		if err := r.Machine.PowerOff(ctx); err != nil {
			return err
		}
	}
	return r.deleteNode(ctx, before)
}

func (r *retirement) drainAndConfirmLease(ctx context.Context) (before *corev1.Node, err error) {
	if before, err = r.drain(ctx, r.Machine); err == nil {
		err = r.ticket.ConfirmLease(ctx)
	}
	if errors.Is(err, kubenode.ErrUnreachable) {
		if giveUpErr := r.giveUpAPIIfAllowed(ctx); r.node.Client == nil {
			err = giveUpErr
		}
	}
	return before, err
}

func (r *retirement) leaveEtcd(ctx context.Context, membership etcdmember.Membership) error {
	if r.node.NameTaken { // If the Node of that name is another machine's, so is the member.
		return nil
	}
	err := membership.Leave(ctx, r.node, r.cluster.drainTimeout())
	if r.Teardown && errors.Is(err, kubenode.ErrUnreachable) {
		return r.giveUpAPIIfAllowed(ctx)
	}
	return err
}

// noteControlPlaneEnds records that the API server goes with this node, so that neither this removal nor a later one waits for it.
func (r *retirement) noteControlPlaneEnds(ctx context.Context) {
	r.node.OutageLimit = 0
	if r.BeforeControlPlaneEnds != nil && !r.Teardown && !r.cluster.Queue.ControlPlaneGone() {
		r.BeforeControlPlaneEnds(ctx)
	}
	r.cluster.Queue.NoteControlPlaneGone()
}

// deleteNode runs also when there was no Node before the drain: a machine that was booting may have registered since.
func (r *retirement) deleteNode(ctx context.Context, before *corev1.Node) error {
	err := r.node.Delete(ctx)
	unreachable := errors.Is(err, kubenode.ErrUnreachable)
	// If the API server went with this control plane, trying again could never succeed.
	poweredOffControlPlane := r.ControlPlane && r.Machine != nil
	switch {
	case unreachable && (r.Teardown || r.allControlPlanesGo):
		return nil
	case unreachable && (r.forced || poweredOffControlPlane):
		r.warnOfLeftoverNode(ctx, "The Kubernetes API server stopped answering before the Node was deleted.")
		return nil
	case err == nil && r.Machine == nil && kubenode.KubeletReports(before):
		problem.Warn(ctx, problem.New("Node "+r.node.Name+" may register again",
			"It was drained and deleted, but its machine was not powered off, and a kubelet registers again when it restarts. "+
				"Destroy or stop the machine. With vm_id and vm_uuid set, it is powered off first."))
	}
	return err
}

func (r *retirement) warnOfLeftoverNode(ctx context.Context, why string) {
	problem.Warn(ctx, problem.New("Node "+r.node.Name+" may still be registered",
		"%s If the cluster lives on, run `kubectl delete node %s`.", why, r.node.Name))
}
