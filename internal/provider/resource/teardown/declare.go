package teardown

import (
	"context"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/cluster/teardown"
	"terraform-provider-pve/internal/node/members"
)

// declare notes the teardown in this run, on the VMs, and on every Node of the cluster that they are
// in. The Nodes carry it to the calls that joined from other regions.
func (r *teardownResource) declare(ctx context.Context, m model) error {
	nodes, err := r.Connections.Nodes()
	if err != nil {
		return err
	}
	vms, err := nodes.Members.OwnedVMs(ctx, m.cluster())
	if err != nil || len(vms) == 0 {
		return err
	}
	r.Connections.DeclareTeardown(ctx, vms, nil)
	if c, own, _ := r.ownCluster(ctx, m, vms); own {
		teardown.Annotate(ctx, c.Client, m.Cluster.ValueString(), nil)
	}
	return ctx.Err()
}

// end dials Kubernetes only after a teardown, since a new cluster has no API server yet.
func (r *teardownResource) end(ctx context.Context, m model) error {
	nodes, err := r.Connections.Nodes()
	if err != nil {
		return err
	}
	vms, _, err := nodes.Members.List(ctx, m.cluster())
	if err != nil || !slices.ContainsFunc(vms, members.Member.TornDown) {
		return err
	}
	// The Nodes first, since only the marks bring a later run back here.
	switch c, own, answered := r.ownCluster(ctx, m, vms); {
	case own:
		err = teardown.Cancel(ctx, c.Client, m.Cluster.ValueString(), nil)
	case c.Client != nil && !answered:
		problem.Warn(ctx, problem.New("The Nodes of "+m.Cluster.ValueString()+" may still be marked as torn down",
			"The API server does not answer. If it comes back with its Nodes, run: %s", teardown.CancelCommand))
	}
	if err != nil {
		return err
	}
	return nodes.Members.EndTeardown(ctx, m.cluster())
}

func (r *teardownResource) ownCluster(ctx context.Context, m model, vms []members.Member) (c rollout.Cluster, own, answered bool) {
	c.Client, _ = r.Connections.Kubernetes(ctx, m.Kubernetes) // A teardown does without.
	found, answered := c.TryListNodes(ctx)
	return c, slices.ContainsFunc(vms, func(vm members.Member) bool { return vm.Node().IsAmong(found) }), answered
}
