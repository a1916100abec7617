// Package template is the resource pve_k8s_template.
package template

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/template"
)

const defaultTimeout = time.Hour

type templateResource struct{ lifecycle.Base }

var (
	_ resource.ResourceWithValidateConfig = (*templateResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*templateResource)(nil)
)

// New returns the resource.
func New() resource.Resource {
	return lifecycle.Identify(&templateResource{lifecycle.Named("k8s_template")},
		lifecycle.TextKey("name", "The name of a template that this resource built."))
}

func (r *templateResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	var plan model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	limit, diags := plan.Timeouts.Create(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := wait.WithTimeout(ctx, limit, "timeouts.create")
	defer cancel()
	r.apply(ctx, plan, model{}, &resp.State, &resp.Diagnostics)
}

func (r *templateResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	var plan, prior model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	limit, diags := plan.Timeouts.Update(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := wait.WithTimeout(ctx, limit, "timeouts.update")
	defer cancel()
	r.apply(ctx, plan, prior, &resp.State, &resp.Diagnostics)
}

func (r *templateResource) apply(ctx context.Context, plan, prior model, saved *tfsdk.State, diags *diag.Diagnostics) {
	r.run(ctx, diags, "build", plan.Name.ValueString(), func(ctx context.Context, api *proxmox.Client) error {
		spec, err := plan.spec(ctx)
		if err == nil && spec.Content == "" {
			spec.Content, err = spec.Digest(ctx)
		}
		if err != nil {
			return err
		}
		before := prior.state(ctx)
		now, err := template.Apply(ctx, api, spec, before)
		if err != nil {
			return err
		}
		diags.Append(saved.Set(ctx, plan.with(ctx, now))...)
		nodes, err := r.Connections.Nodes()
		if err == nil {
			nodes.TemplateBuilt(spec.Name, slices.AppendSeq(slices.Collect(maps.Values(before.IDs)), maps.Values(now.IDs)))
		}
		return err
	})
}

func (r *templateResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if _, err := r.Connections.Proxmox(); errors.Is(err, connection.ErrUnknown) {
		return
	}
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "read", m.Name.ValueString(), func(ctx context.Context, api *proxmox.Client) error {
		now, exists, err := template.Read(ctx, api, m.state(ctx))
		switch {
		case err != nil:
		case exists:
			resp.Diagnostics.Append(resp.State.Set(ctx, m.with(ctx, now))...)
		default:
			if doubt := api.UnverifiedDeletion("the template " + m.Name.ValueString()); doubt != nil {
				return doubt
			}
			resp.State.RemoveResource(ctx)
		}
		return err
	})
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
	r.run(ctx, &resp.Diagnostics, "delete", m.Name.ValueString(), func(ctx context.Context, api *proxmox.Client) error {
		return template.Delete(ctx, api, m.state(ctx))
	})
}

// ImportState leaves the inputs to the first apply, which builds nothing if they give the same digest.
func (r *templateResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name := strings.TrimSpace(req.ID)
	r.run(ctx, &resp.Diagnostics, "import", name, func(ctx context.Context, api *proxmox.Client) error {
		state, err := template.Import(ctx, api, name)
		if err != nil {
			return err
		}
		var m model
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("name"), name)...)
		resp.Diagnostics.Append(resp.State.Get(ctx, &m)...)
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(ctx, state))...)
		return nil
	})
}

func (r *templateResource) run(ctx context.Context, diags *diag.Diagnostics, verb, name string, step lifecycle.Step) {
	r.Run(ctx, diags, "Cannot "+verb+" the template "+name, step)
}
