package rollout

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/etcd"
	"terraform-provider-pve/internal/problem"
)

func (r *retirement) allLeave(ctx context.Context) bool {
	peers, err := r.peers(ctx)
	var names []string
	for _, p := range r.otherControlPlanes(peers) {
		names = append(names, p.Name)
	}
	return err == nil && r.cluster.Gate.awaitCompany(ctx, names)
}

// checkEtcd returns the seat that the node has to give up, which is empty if there is none to.
func (r *retirement) checkEtcd(ctx context.Context) (seat, error) {
	if !r.ControlPlane {
		return seat{}, nil
	}
	s, err := r.findSeat(ctx)
	unreachable := errors.Is(err, etcd.ErrUnreachable)
	if err == nil {
		err = r.checkLeave(s, r.Successor != "" && (r.client != nil || s.api != nil || r.MaxUnavailable > 0))
	}
	if err == nil && s.last() && !r.teardown && (len(s.others) > 0 || r.cluster.Gate.awaitsControlPlane()) {
		err = unsafe("", r.node.Name+" is the only etcd member",
			"Removing it would erase a cluster that is to keep other control planes. Let them join etcd first, and run again.")
	}
	none := seat{others: s.others}
	allOff := len(s.others) == 0 || !slices.ContainsFunc(s.others, func(p Peer) bool { return !p.Off })
	switch {
	case err == nil:
		return s, nil
	case !errors.Is(err, errUnsafe) && !unreachable:
		return s, err
	case r.ending, r.teardown && (unreachable || s.guessed() || !s.members.Quorate()), unreachable && allOff && r.Successor == "" && r.client == nil:
		// No quorum is left to keep, or none is wanted.
		return none, nil
	case s.guessed() && !s.registered && !s.last() && (r.client != nil || r.Successor == "" || r.MaxUnavailable == 0):
		// It never joined, was removed by hand, or is beyond our sight: there is no telling which.
		problem.Warn(ctx, problem.At("etcd", r.node.Name+" may still be an etcd member",
			"If the cluster lives on and lists it, run:\n\n%s", removeByHand(r.node.Name)))
		return none, nil
	}
	return s, err
}

// behead notes that the API server goes with this node, for those that are removed after it.
func (r *retirement) behead(ctx context.Context) {
	gate := r.cluster.Gate
	r.patience = 0
	if r.Beheading != nil && !r.teardown && !gate.check(func() bool { return gate.headless }) {
		r.Beheading(ctx)
	}
	gate.update(func() { gate.headless = true })
}
