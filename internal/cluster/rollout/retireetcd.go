package rollout

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/cluster/etcdmember"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/quorum"
	"terraform-provider-pve/internal/distro/all"
)

// checkEtcd refuses a removal that etcd would not survive. It returns the membership that the node has
// to give up, which has no member if there is none to remove.
func (r *retirement) checkEtcd(ctx context.Context) (etcdmember.Membership, error) {
	if !r.ControlPlane {
		return etcdmember.Membership{}, nil
	}
	m, err := r.cluster.etcdFinder(r.node).Find(ctx)
	unreachable := errors.Is(err, etcd.ErrUnreachable)
	if err == nil || unreachable {
		if err := r.checkKeepsData(ctx, m); err != nil {
			return m, err
		}
	}
	if err == nil {
		err = r.checkMayLeave(m)
	}
	if !errors.Is(err, quorum.ErrUnsafe) && !unreachable {
		return m, err
	}
	nothingToLeave := etcdmember.Membership{OtherControlPlanes: m.OtherControlPlanes}
	switch {
	case r.hasNoQuorumToKeep(m, unreachable):
		return nothingToLeave, nil
	case r.mayNotBeMember(m):
		problem.Warn(ctx, problem.At("etcd", r.node.Name+" may still be an etcd member",
			"If the cluster lives on and lists it, run:\n\n%s", quorum.RemoveByHand(r.node.Name)))
		return nothingToLeave, nil
	}
	return m, err
}

// checkKeepsData refuses to erase the last copy of the cluster's data in an edit. It does not look
// at the control planes that the edit adds, since Terraform may start those only after this removal.
func (r *retirement) checkKeepsData(ctx context.Context, m etcdmember.Membership) error {
	// Members are missing when etcd does not answer, and for a control plane that keeps its data in SQLite.
	lastCopy := m.Last() || len(m.Members) == 0 && len(m.OtherControlPlanes) == 0
	if !lastCopy || isGone(r.Machine) || r.Teardown || r.cluster.Etcd.External {
		return nil
	}
	if r.Tainted {
		// A control plane whose first start failed is tainted too. It may go, since no other node has joined it.
		peers, err := health.Gather(ctx, r.node, r.cluster.VMs)
		if err != nil || !slices.ContainsFunc(peers, func(p health.Peer) bool { return p.Node != nil && p.Name != r.node.Name }) {
			return err
		}
	} else if !r.Edit {
		return nil
	}
	if r.Successor != "" {
		return quorum.OnlyMember(r.node.Name)
	}
	return quorum.LastMember(r.node.Name)
}

func (r *retirement) checkMayLeave(m etcdmember.Membership) error {
	rejoins := r.Successor != "" && (r.node.Client != nil || m.DialsEtcd() || r.MaxUnavailable > 0)
	if err := m.CheckLeave(rejoins); err != nil {
		return err
	}
	if m.Last() && !r.Teardown && (len(m.OtherControlPlanes) > 0 || r.cluster.Queue.ExpectsControlPlane()) {
		return quorum.Unsafe("", r.node.Name+" is the only etcd member",
			"Removing it would erase a cluster that is to keep other control planes. Let them join etcd first, and run again.")
	}
	return nil
}

// hasNoQuorumToKeep reports whether a refusal would protect nothing, because the whole control plane goes.
func (r *retirement) hasNoQuorumToKeep(m etcdmember.Membership, unreachable bool) bool {
	cannotLeave := unreachable || m.Guessed || !m.Members.Quorate()
	isDestroy := r.Successor == "" && !r.Edit
	clusterIsOff := unreachable && r.node.Client == nil && health.AllOff(m.OtherControlPlanes)
	return r.allControlPlanesGo || r.Teardown && cannotLeave || isDestroy && clusterIsOff
}

// mayNotBeMember reports whether nothing shows that the node is a member: it has no Node and etcd cannot be
// asked, so it may never have joined, or have been removed by hand. A roll without Kubernetes access sees
// no Node in any case, and gets no such benefit of the doubt.
func (r *retirement) mayNotBeMember(m etcdmember.Membership) bool {
	rollWithoutAPI := r.node.Client == nil && r.Successor != "" && r.MaxUnavailable != 0
	return m.Guessed && !m.HasNode && !m.Last() && !rollWithoutAPI
}

// runRemovesAllControlPlanes waits to see whether Terraform asks for the removal of every other control plane too.
func (r *retirement) runRemovesAllControlPlanes(ctx context.Context) bool {
	if !r.shrinksControlPlane() || r.Edit && !r.Teardown {
		return false
	}
	peers, err := health.Gather(ctx, r.node, r.cluster.VMs)
	names := lists.Map(health.OtherControlPlanes(peers, r.node.Name), func(p health.Peer) string { return p.Name })
	q := r.cluster.Queue
	return err == nil && q.WaitForRemovals(ctx, names) && (r.Teardown || !q.ExpectsControlPlane())
}

// WarnIfCannotLeaveEtcd says at plan that a control plane's removal will be refused, or leave a member behind.
func (c Cluster) WarnIfCannotLeaveEtcd(ctx context.Context, node kubenode.Identity, rebuild bool) {
	if c.Etcd.External || c.Etcd.Usable() {
		return
	}
	outcome := "Unless a destroy takes all control planes, the apply refuses to destroy it"
	if c.Client == nil {
		outcome = "Its VM is destroyed all the same, so unless a cleanup resource does it or all control planes go, do it yourself first"
	} else if found, err := c.handle(node).TryGet(ctx); err == nil && (found == nil || all.ControllerOf(found) != nil) {
		return
	}
	if rebuild {
		outcome = "The apply refuses to rebuild it. Set etcd, or replace the node after running"
	}
	problem.Warn(ctx, problem.At("etcd", "No way to take "+node.Name+" out of etcd",
		"It has neither etcd credentials nor etcd.external. %s:\n\n%s", outcome, quorum.RemoveByHand(node.Name)))
}
