// Package template is the resource pve_k8s_template.
package template

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/template"
)

const defaultTimeout = time.Hour

type templateResource struct{ lifecycle.Base }

var (
	_ resource.ResourceWithValidateConfig = (*templateResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*templateResource)(nil)
)

func New() resource.Resource {
	return lifecycle.Identify(&templateResource{lifecycle.NeedsProxmox("k8s_template")},
		lifecycle.TextKey("name", "The name of a template that this resource built."))
}

func (r *templateResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var plan model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	limit, diags := plan.Timeouts.Create(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := wait.WithTimeout(ctx, limit, "timeouts.create")
	defer cancel()
	resp.Diagnostics.Append(r.apply(ctx, plan, model{}, &resp.State)...)
}

func (r *templateResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var plan, prior model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	limit, diags := plan.Timeouts.Update(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := wait.WithTimeout(ctx, limit, "timeouts.update")
	defer cancel()
	resp.Diagnostics.Append(r.apply(ctx, plan, prior, &resp.State)...)
}

func (r *templateResource) apply(ctx context.Context, plan, prior model, saved *tfsdk.State) diag.Diagnostics {
	spec, err := plan.spec(ctx)
	if err == nil && plan.Listed.IsUnknown() { // A local list that was missing.
		spec.Image.Checksum, err = spec.Image.ListedChecksum(ctx)
		plan.Listed = types.StringValue(spec.Image.Checksum.String())
	}
	if err == nil && spec.Content == "" {
		spec.Content, err = r.content(ctx, spec, prior)
	}
	var now template.State
	before := prior.state(ctx)
	if err == nil {
		now, err = template.Apply(ctx, r.API, spec, before)
	}
	if err != nil {
		return kit.Diagnose("Cannot build the template "+plan.Name.ValueString(), err)
	}
	r.Nodes.Inventory.Templates.NoteBuilt(spec.Name, slices.AppendSeq(slices.Collect(maps.Values(before.IDs)), maps.Values(now.IDs)))
	return saved.Set(ctx, plan.with(ctx, now))
}

func (r *templateResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	now, exists, err := template.Read(ctx, r.API, m.state(ctx))
	switch unverified := r.API.UnverifiedDeletion("the template " + m.Name.ValueString()); {
	case err != nil:
		resp.Diagnostics.Append(kit.Diagnose("Cannot read the template "+m.Name.ValueString(), err)...)
	case exists:
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(ctx, now))...)
	case unverified != nil:
		resp.Diagnostics.Append(kit.Diagnose("", unverified)...)
	default:
		resp.State.RemoveResource(ctx)
	}
}

func (r *templateResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	limit, diags := m.Timeouts.Delete(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := wait.WithTimeout(ctx, limit, "timeouts.delete")
	defer cancel()
	resp.Diagnostics.Append(kit.Diagnose("Cannot delete the template "+m.Name.ValueString(), template.Delete(ctx, r.API, m.state(ctx)))...)
}

// ImportState leaves the inputs to the first apply, which builds nothing if they give the same digest.
func (r *templateResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name := strings.TrimSpace(req.ID)
	state, err := template.Import(ctx, r.API, name)
	if resp.Diagnostics.Append(kit.Diagnose("Cannot import the template "+name, err)...); err == nil {
		var m model
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("name"), name)...)
		resp.Diagnostics.Append(resp.State.Get(ctx, &m)...)
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(ctx, state))...)
	}
}

// Locate goes by the owner in the copies' marks.
func (r *templateResource) Locate(ctx context.Context, stored lifecycle.Stored) (proven, possible bool, err error) {
	var m model
	stored.Get(ctx, &m)
	return template.HasCopy(ctx, r.API, m.state(ctx))
}
