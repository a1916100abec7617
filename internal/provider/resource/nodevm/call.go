package nodevm

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

const causeKey = "cause"

// cause is how a plan tells Delete why the node goes. Terraform does not plan a delete again at apply.
type cause struct {
	Edit    bool `json:"edit,omitempty"`
	Tainted bool `json:"tainted,omitempty"`
}

// noteCause is for every plan, so that none is left from an earlier one.
func (r *nodeResource) noteCause(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var c cause
	if req.Plan.Raw.IsNull() {
		c.Edit = r.Connections.Editing()
	} else if req.State.Raw.IsNull() {
		// A Delete that gets the private state of a create is that of the node which it replaces.
		c.Edit = lifecycle.PlansSuccessor(ctx, req, resp)
		c.Tainted = !c.Edit && r.Connections.Reporting()
	}
	kit.SavePrivate(ctx, resp.Private, causeKey, c, &resp.Diagnostics)
}

func (m model) intent(c cause, successor replacement) node.Intent {
	// A successor in another cluster never comes to this one's gate.
	leaves := successor.Cluster != "" && successor.Cluster != m.Cluster.ValueString()
	return node.Intent{
		Successor: successor.Name, BlocksCreates: successor.NeedsNew || leaves, Edit: c.Edit, Tainted: c.Tainted,
		SuccessorTemplate: successor.Template, SuccessorClaims: successor.Claims,
	}
}

// beginCall lets the nodes at the gate know that this one's call has a slot, and when it has returned.
func (r *nodeResource) beginCall(m model) (end func(last bool)) {
	gate, name := r.Connections.Queues().For(m.Cluster.ValueString()), cmp.Or(m.NodeName.ValueString(), m.Name.ValueString())
	gate.CallBegun(name)
	return func(last bool) { gate.CallEnded(name, last) }
}
