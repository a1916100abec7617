package nodevm

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

const causeKey = "cause"

// deleteCause is how a plan tells Delete why the node goes. Terraform does not plan a delete again at apply.
type deleteCause struct {
	Edit    bool `json:"edit,omitempty"`
	Tainted bool `json:"tainted,omitempty"`
}

// noteDeleteCause is for every plan, so that none is left from an earlier one.
func (r *nodeResource) noteDeleteCause(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var c deleteCause
	if req.Plan.Raw.IsNull() {
		c.Edit = r.Connections.Editing()
	} else if req.State.Raw.IsNull() {
		// A Delete that gets the private state of a create is that of the node which it replaces.
		c.Edit = lifecycle.PlansSuccessor(ctx, req, resp)
		c.Tainted = !c.Edit && r.Connections.Reporting()
	}
	kit.SavePrivate(ctx, resp.Private, causeKey, c, &resp.Diagnostics)
}

func (m model) intent(c deleteCause, successor replacement) node.Intent {
	// A successor in another cluster never comes to this one's queue.
	leaves := successor.Cluster != "" && successor.Cluster != m.Cluster.ValueString()
	return node.Intent{
		Successor: successor.Name, BlocksCreates: successor.NeedsNew || leaves, Edit: c.Edit, Tainted: c.Tainted,
		SuccessorTemplate: successor.Template, SuccessorClaims: successor.Claims,
	}
}

// replacement is how a plan tells Delete that a new node follows, and under which rollout.
type replacement struct {
	Name           string `json:"name"`
	MaxUnavailable int    `json:"max_unavailable"`
	Template       string `json:"template,omitempty"`
	Cluster        string `json:"cluster,omitempty"`
	NeedsNew       bool   `json:"needs_new,omitempty"`
	// Claims is the addresses that the new node is to have.
	Claims []spec.Claim `json:"claims,omitempty"`
}

// Delete needs no record: Terraform keeps no private state for a tainted resource.
func (r *nodeResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var prior model
	resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	successor := lifecycle.Successor[replacement](ctx, req, resp)
	limit, diags := prior.Timeouts.Delete(ctx, prior.defaultRollTimeout(ctx))
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	endCall := r.beginCall(prior)
	defer func() { endCall(resp.Diagnostics.HasError()) }()
	ctx, cancel := wait.WithTimeout(ctx, limit, "timeouts.delete")
	defer cancel()

	n := prior.node(state.Record{Registered: kit.LoadPrivate[state.Record](ctx, req.Private, recordKey, &resp.Diagnostics).Registered})
	if successor.Name != "" {
		n.Spec.Rollout.MaxUnavailable = successor.MaxUnavailable
	}
	nodes, nodesErr := r.Connections.Nodes()
	access, err := prior.access(ctx, r.Connections)
	access.Cluster.Drain = kubeattr.WithDeleteLocalVolumes(access.Cluster.Drain, kubeattr.LoadDeleteLocalVolumes(ctx, req.Private, &resp.Diagnostics))
	if err = errors.Join(nodesErr, err); err == nil {
		err = nodes.Delete(ctx, n, prior.Region.ValueString(), access, prior.intent(kit.LoadPrivate[deleteCause](ctx, req.Private, causeKey, &resp.Diagnostics), successor))
	}
	resp.Diagnostics.Append(kit.Diagnose("Cannot delete the node "+prior.Name.ValueString(), err)...)
}
