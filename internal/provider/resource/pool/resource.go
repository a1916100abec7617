// Package pool is the resource pve_pool.
package pool

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/permission"
)

type poolResource struct{ lifecycle.Base }

var _ resource.ResourceWithModifyPlan = (*poolResource)(nil)

// New returns the resource.
func New() resource.Resource {
	return lifecycle.Identify(&poolResource{lifecycle.Named("pool")}, lifecycle.TextKey("name", "The pool's full name."))
}

// ModifyPlan does not refuse a pool that exists, because the same plan may be about to destroy it.
func (r *poolResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	var m model
	if req.Plan.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
		resp.Diagnostics.Append(r.permit(ctx, "destroy", m)...)
		return
	}
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	m.ID = m.Name
	resp.Diagnostics.Append(resp.Plan.Set(ctx, m)...)
	var prior *model
	if resp.Diagnostics.Append(req.State.Get(ctx, &prior)...); prior != nil {
		if !prior.Name.Equal(m.Name) || !prior.Comment.Equal(m.Comment) {
			resp.Diagnostics.Append(r.permit(ctx, "change", *prior)...)
		}
		if !prior.Name.Equal(m.Name) {
			resp.Diagnostics.AddAttributeWarning(path.Root("name"), "Renaming the pool "+prior.Name.ValueString()+" replaces it",
				"Proxmox deletes only an empty pool. If it has members, add lifecycle { create_before_destroy = true }, so that they can move first.")
		}
		return
	}
	switch nodes, err := r.Connections.Nodes(); {
	case errors.Is(err, connection.ErrUnknown):
	case err != nil:
		resp.Diagnostics.Append(kit.Diagnose("Cannot plan the pool", err)...)
	case !m.Name.IsUnknown():
		nodes.ExpectPool(m.Name.ValueString())
		resp.Diagnostics.Append(r.permit(ctx, "create", m)...)
	}
}

func (r *poolResource) permit(ctx context.Context, verb string, m model) diag.Diagnostics {
	name := m.Name.ValueString()
	err := r.Connections.CheckPrivileges(ctx, verb+" the pool "+name, permission.ReadPool.On("/pool/"+name), permission.ChangePool.On("/pool/"+name))
	return kit.Diagnose("Cannot plan the pool "+name, r.Connections.HoldBack(ctx, err))
}

func (r *poolResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	var m model
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "create", m, func(ctx context.Context, api *proxmox.Client) error {
		return create(ctx, api, m.Name.ValueString(), m.Comment.ValueString())
	})
	if !resp.Diagnostics.HasError() {
		m.ID = m.Name
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *poolResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if _, err := r.Connections.Proxmox(); errors.Is(err, connection.ErrUnknown) {
		return
	}
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "read", m, func(ctx context.Context, api *proxmox.Client) error {
		pool, err := api.Pool(ctx, m.Name.ValueString())
		switch {
		case err != nil:
		case pool == nil:
			resp.State.RemoveResource(ctx)
		default:
			resp.Diagnostics.Append(resp.State.Set(ctx, m.with(pool))...)
		}
		return err
	})
}

func (r *poolResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	var m model
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "update", m, func(ctx context.Context, api *proxmox.Client) error {
		return update(ctx, api, m.Name.ValueString(), m.Comment.ValueString())
	})
	if !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *poolResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "delete", m, func(ctx context.Context, api *proxmox.Client) error {
		return remove(ctx, api, m.Name.ValueString())
	})
}

func (r *poolResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name := types.StringValue(strings.TrimSpace(req.ID))
	if !validName.MatchString(name.ValueString()) {
		resp.Diagnostics.AddError("Invalid import id", fmt.Sprintf("The id is the pool's name, so %.100q %s.", req.ID, nameRule))
		return
	}
	// Read keeps the state while the connection is unknown, which would import a pool unseen.
	_, err := r.Connections.Proxmox()
	if resp.Diagnostics.Append(kit.Diagnose("Cannot import the pool "+name.ValueString(), err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, model{ID: name, Name: name})...)
	}
}

func (r *poolResource) run(ctx context.Context, diags *diag.Diagnostics, verb string, m model, step lifecycle.Step) {
	r.Run(ctx, diags, "Cannot "+verb+" the pool "+m.Name.ValueString(), step)
}
