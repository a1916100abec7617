package rollout

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/cluster/quorum"
)

// endsControlPlane tells that this run removes every control plane, which leaves no quorum to keep.
func (r *retirement) endsControlPlane(ctx context.Context) bool {
	g := r.cluster.Queue
	if !r.ControlPlane || r.Successor != "" || r.Edit && !r.teardown {
		return false
	}
	peers, err := r.peers(ctx)
	var names []string
	for _, p := range r.otherControlPlanes(peers) {
		names = append(names, p.Name)
	}
	return err == nil && g.waitForRemovals(ctx, names) && (r.teardown || !g.awaitsControlPlane())
}

// checkKeepsData refuses to erase the last copy of the cluster's data in an edit. It does not look
// at the control planes that the edit adds, since Terraform may start those only after this removal.
func (r *retirement) checkKeepsData(ctx context.Context, s seat) error {
	// Members are missing when etcd does not answer, and for a control plane that keeps its data in SQLite.
	lastCopy := s.last() || len(s.members) == 0 && len(s.others) == 0
	if _, dead := r.Machine.(GoneMachine); dead || !lastCopy || r.teardown || r.cluster.Etcd.External {
		return nil
	}
	if r.Tainted {
		// A control plane whose first start failed is tainted too. No other node has joined that one.
		peers, err := r.peers(ctx)
		if err != nil || !slices.ContainsFunc(peers, func(p Peer) bool { return p.found != nil && p.Name != r.node.Name }) {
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

// checkEtcd returns the seat that the node has to give up, which is empty if there is none to.
func (r *retirement) checkEtcd(ctx context.Context) (seat, error) {
	if !r.ControlPlane {
		return seat{}, nil
	}
	s, err := r.findSeat(ctx)
	unreachable := errors.Is(err, etcd.ErrUnreachable)
	if err == nil || unreachable {
		if err := r.checkKeepsData(ctx, s); err != nil {
			return s, err
		}
	}
	if err == nil {
		err = s.membership().CheckLeave(r.Successor != "" && (r.client != nil || s.api != nil || r.MaxUnavailable > 0))
	}
	if err == nil && s.last() && !r.teardown && (len(s.others) > 0 || r.cluster.Queue.awaitsControlPlane()) {
		err = quorum.Unsafe("", r.node.Name+" is the only etcd member",
			"Removing it would erase a cluster that is to keep other control planes. Let them join etcd first, and run again.")
	}
	none := seat{others: s.others}
	allOff := len(s.others) == 0 || !slices.ContainsFunc(s.others, func(p Peer) bool { return !p.Off })
	switch {
	case err == nil:
		return s, nil
	case !errors.Is(err, errUnsafe) && !unreachable:
		return s, err
	case r.ending, r.teardown && (unreachable || s.guessed() || !s.members.Quorate()), unreachable && allOff && r.Successor == "" && !r.Edit && r.client == nil:
		// No quorum is left to keep, or none is wanted.
		return none, nil
	case s.guessed() && !s.registered && !s.last() && (r.client != nil || r.Successor == "" || r.MaxUnavailable == 0):
		// It never joined, was removed by hand, or is beyond our sight: there is no telling which.
		problem.Warn(ctx, problem.At("etcd", r.node.Name+" may still be an etcd member",
			"If the cluster lives on and lists it, run:\n\n%s", quorum.RemoveByHand(r.node.Name)))
		return none, nil
	}
	return s, err
}

// markNoControlPlane notes that the API server goes with this node, for those that are removed after it.
func (r *retirement) markNoControlPlane(ctx context.Context) {
	g := r.cluster.Queue
	r.patience = 0
	if r.BeforeControlPlaneEnds != nil && !r.teardown && !g.check(func() bool { return g.headless }) {
		r.BeforeControlPlaneEnds(ctx)
	}
	g.update(func() { g.headless = true })
}
