// Package teardown is the resource pve_k8s_teardown.
package teardown

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/cluster/teardown"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

type teardownResource struct{ lifecycle.Base }

var _ resource.ResourceWithModifyPlan = (*teardownResource)(nil)

func New() resource.Resource {
	return blockingNodes{lifecycle.Track(&teardownResource{lifecycle.Named("k8s_teardown")})}
}

// blockingNodes holds the nodes back from the first instant of a Delete, ahead of any request.
type blockingNodes struct{ *lifecycle.Tracked }

func (r blockingNodes) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	defer teardown.BeginDeclaring()()
	r.Tracked.Delete(ctx, req, resp)
}

func (r *teardownResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	// Delete gets what the plan of a create has saved only in a replacement, a tainted one's too.
	kit.SavePrivate(ctx, resp.Private, clusterStaysKey, req.State.Raw.IsNull(), &resp.Diagnostics)
	var m model
	if !req.Plan.Raw.IsNull() {
		return
	}
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	// The module is still in the configuration, so this is an edit of it and the cluster stays.
	if r.Connections.Forecast().Policy(m.Cluster.ValueString()) != nil {
		kit.SavePrivate(ctx, resp.Private, clusterStaysKey, true, &resp.Diagnostics)
		return
	}
	var vms []members.Member
	var err error
	if r.Connected(&resp.Diagnostics) {
		vms, err = r.Nodes.Members.OwnedVMs(ctx, m.cluster())
	}
	if err == nil {
		err = r.Connections.PlanTeardown(ctx, m.Cluster.ValueString(), members.NodeNames(vms))
	}
	resp.Diagnostics.Append(kit.Diagnose("Cannot plan the teardown", err)...)
}

const clusterStaysKey = "cluster_stays"

func (r *teardownResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m model
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if resp.Diagnostics.Append(kit.Diagnose("Cannot end the teardown of "+m.Cluster.ValueString(), r.end(ctx, m))...); !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

// Read has nothing to do: the resource exists only in the state.
func (*teardownResource) Read(context.Context, resource.ReadRequest, *resource.ReadResponse) {}

func (*teardownResource) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (r *teardownResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	stays := kit.LoadPrivate[bool](ctx, req.Private, clusterStaysKey, &resp.Diagnostics)
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() || stays {
		return
	}
	resp.Diagnostics.Append(kit.Diagnose("Cannot declare the teardown of "+m.Cluster.ValueString(), r.declare(ctx, m))...)
}

// Locate has nothing to look for: it marks only VMs with the cluster's id.
func (*teardownResource) Locate(context.Context, lifecycle.Stored) (proven, possible bool, err error) {
	return false, true, nil
}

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
