// Package pool is the resource pve_pool.
package pool

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/pool"
)

type poolResource struct{ lifecycle.Base }

var _ resource.ResourceWithModifyPlan = (*poolResource)(nil)

func New() resource.Resource {
	return lifecycle.Identify(&poolResource{lifecycle.NeedsProxmox("pool")}, lifecycle.TextKey("name", "The pool's full name."))
}

// ModifyPlan does not refuse a pool that exists, because the same plan may be about to destroy it.
func (r *poolResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var m model
	if req.Plan.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
		resp.Diagnostics.Append(r.checkPrivileges(ctx, "destroy", m)...)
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
			resp.Diagnostics.Append(r.checkPrivileges(ctx, "change", *prior)...)
		}
		if !prior.Name.Equal(m.Name) {
			resp.Diagnostics.AddAttributeWarning(path.Root("name"), "Renaming the pool "+prior.Name.ValueString()+" replaces it",
				"Proxmox deletes only an empty pool. If it has members, add lifecycle { create_before_destroy = true }, so that they can move first.")
		}
		return
	}
	if r.Connected(&resp.Diagnostics) && !m.Name.IsUnknown() {
		r.Nodes.Inventory.Plan.ExpectPool(m.Name.ValueString())
		resp.Diagnostics.Append(r.checkPrivileges(ctx, "create", m)...)
	}
}

func (r *poolResource) checkPrivileges(ctx context.Context, verb string, m model) diag.Diagnostics {
	name := m.Name.ValueString()
	err := r.Connections.CheckPrivileges(ctx, verb+" the pool "+name, permission.ReadPool.On("/pool/"+name), permission.ChangePool.On("/pool/"+name))
	return kit.Diagnose("Cannot plan the pool "+name, r.Connections.HoldBack(ctx, err))
}

func (r *poolResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m model
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	err := pool.Create(ctx, r.API, m.Name.ValueString(), m.Comment.ValueString())
	if resp.Diagnostics.Append(kit.Diagnose("Cannot create the pool "+m.Name.ValueString(), err)...); err == nil {
		m.ID = m.Name
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *poolResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	switch found, err := r.API.Pool(ctx, m.Name.ValueString()); {
	case err != nil:
		resp.Diagnostics.Append(kit.Diagnose("Cannot read the pool "+m.Name.ValueString(), err)...)
	case found == nil:
		resp.State.RemoveResource(ctx)
	default:
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(found))...)
	}
}

func (r *poolResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m model
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	err := pool.Update(ctx, r.API, m.Name.ValueString(), m.Comment.ValueString())
	if resp.Diagnostics.Append(kit.Diagnose("Cannot update the pool "+m.Name.ValueString(), err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *poolResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	resp.Diagnostics.Append(kit.Diagnose("Cannot delete the pool "+m.Name.ValueString(), pool.Delete(ctx, r.API, m.Name.ValueString()))...)
}

func (r *poolResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name := types.StringValue(strings.TrimSpace(req.ID))
	if !validName.MatchString(name.ValueString()) {
		resp.Diagnostics.AddError("Invalid import id", fmt.Sprintf("The id is the pool's name, so %.100q %s.", req.ID, nameRule))
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, model{ID: name, Name: name})...)
}

// Locate finds no proof, since a pool has only its name.
func (r *poolResource) Locate(ctx context.Context, stored lifecycle.Stored) (proven, possible bool, err error) {
	var m model
	stored.Get(ctx, &m)
	found, err := r.API.Pool(ctx, m.Name.ValueString())
	return false, found != nil, err
}
