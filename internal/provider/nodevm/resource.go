// Package nodevm is the resource pve_k8s_node_vm.
package nodevm

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/deadline"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/diagnose"
	"terraform-provider-pve/internal/provider/kubeattr"
)

const (
	defaultTimeout = 30 * time.Minute
	// afterDrain is what a destroy has, by default, beyond its drain.
	afterDrain  = 20 * time.Minute
	addressWait = 90 * time.Second
)

type nodeResource struct {
	connections *connection.Set
}

var (
	_ resource.ResourceWithConfigure      = (*nodeResource)(nil)
	_ resource.ResourceWithValidateConfig = (*nodeResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*nodeResource)(nil)
)

// New returns the resource.
func New() resource.Resource { return &nodeResource{} }

func (*nodeResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_k8s_node_vm"
}

func (r *nodeResource) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.connections = connection.From(req.ProviderData)
}

func (r *nodeResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	ctx, report := diagnose.Warnings(ctx, &resp.Diagnostics)
	defer report()
	var config, plan model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	limit, diags := plan.Timeouts.Create(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := deadline.With(ctx, limit, "timeouts.create")
	defer cancel()

	var created *node.Node
	op, err := r.prepare(ctx, config, limit)
	if err == nil {
		created, err = op.nodes.Create(ctx, op.spec, op.reach)
	}
	if created != nil { // Once the VM exists it belongs in state, whatever failed afterwards.
		resp.Diagnostics.Append(resp.State.Set(ctx, plan.applied(created, op.region))...)
		saveRecord(ctx, resp.Private, created.Record, &resp.Diagnostics)
	}
	resp.Diagnostics.Append(diagnose.Error("Cannot create "+plan.Name.ValueString(), err)...)
}

func (r *nodeResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	ctx, report := diagnose.Warnings(ctx, &resp.Diagnostics)
	defer report()
	var state model
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	before := state.node(loadRecord(ctx, req.Private, &resp.Diagnostics))
	if resp.Diagnostics.HasError() {
		return
	}

	var found *node.Node
	nodes, region, err := r.service(ctx)
	if err == nil {
		found, err = nodes.Read(ctx, before)
	}
	unreachable, _ := errors.AsType[*problem.Problem](err)
	switch {
	case err == nil:
		resp.Diagnostics.Append(resp.State.Set(ctx, state.refreshed(ctx, before.Spec, found, region))...)
		saveRecord(ctx, resp.Private, found.Record, &resp.Diagnostics)
	case errors.Is(err, node.ErrGone):
		resp.State.RemoveResource(ctx)
	case errors.Is(err, node.ErrOutOfReach) && unreachable != nil:
		problem.Warn(ctx, problem.New(unreachable.Summary, "%s keeps its last known state. %s", before.Spec.Name, unreachable.Detail))
	case !errors.Is(err, connection.ErrUnknown):
		resp.Diagnostics.Append(diagnose.Error("Cannot read "+before.Spec.Name, err)...)
	}
}

func (r *nodeResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	ctx, report := diagnose.Warnings(ctx, &resp.Diagnostics)
	defer report()
	var config, plan, state model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	before := state.node(loadRecord(ctx, req.Private, &resp.Diagnostics))
	limit, diags := plan.Timeouts.Update(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := deadline.With(ctx, limit, "timeouts.update")
	defer cancel()

	var updated *node.Node
	op, err := r.prepare(ctx, config, limit)
	if err == nil {
		updated, err = op.nodes.Update(ctx, before, op.spec, op.reach)
	}
	if err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, plan.applied(updated, op.region))...)
		saveRecord(ctx, resp.Private, updated.Record, &resp.Diagnostics)
		updated.WarnOfPending(ctx)
	}
	resp.Diagnostics.Append(diagnose.Error("Cannot update "+before.Spec.Name, err)...)
}

// Delete works from state alone: Terraform keeps no private state for a tainted resource.
func (r *nodeResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	ctx, report := diagnose.Warnings(ctx, &resp.Diagnostics)
	defer report()
	var state model
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	drain, drainErr := kubeattr.Drain(ctx, state.Drain)
	limit, diags := state.Timeouts.Delete(ctx, drain.Timeout+afterDrain)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := deadline.With(ctx, limit, "timeouts.delete")
	defer cancel()

	nodes, nodesErr := r.connections.Nodes()
	cluster, clusterErr := r.connections.Kubernetes(ctx, state.Kubernetes)
	err := errors.Join(drainErr, nodesErr, clusterErr)
	if err == nil {
		err = nodes.Delete(ctx, state.node(node.Record{}), state.Region.ValueString(), node.Reach{Kubernetes: cluster, Drain: drain})
	}
	resp.Diagnostics.Append(diagnose.Error("Cannot destroy "+state.Name.ValueString(), err)...)
}

func (r *nodeResource) service(ctx context.Context) (nodes *node.Service, region string, err error) {
	if nodes, err = r.connections.Nodes(); err == nil {
		region, err = r.connections.Region(ctx)
	}
	return nodes, region, err
}

// operation is all that a create or an update works with.
type operation struct {
	nodes  *node.Service
	region string
	spec   node.Spec
	reach  node.Reach
}

// prepare reads the configuration and not the plan, which has neither the write-only values nor
// a way to tell a size that was asked for from one that was found.
func (r *nodeResource) prepare(ctx context.Context, config model, limit time.Duration) (op operation, err error) {
	if op.spec, err = config.spec(); err != nil {
		return op, err
	}
	if op.nodes, op.region, err = r.service(ctx); err != nil {
		return op, err
	}
	op.reach.AddressWait = min(addressWait, limit/2)
	// Otherwise the kubeconfig may not exist until the nodes do.
	if op.spec.WaitFor == node.WaitNode {
		op.reach.Kubernetes, err = r.connections.Kubernetes(ctx, config.Kubernetes)
	}
	return op, err
}
