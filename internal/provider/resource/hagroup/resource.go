// Package hagroup is the resource pve_ha_group.
package hagroup

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/ha"
)

const recordKey = "record"

type groupResource struct{ lifecycle.Base }

func New() resource.Resource {
	return lifecycle.Identify(&groupResource{lifecycle.NeedsProxmox("ha_group")},
		lifecycle.TextKey("name", "The name of a group that this provider made."))
}

func (r *groupResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m model
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	group, err := ha.Apply(ctx, r.API, ha.Change{Want: m.spec()})
	if group != nil { // Once an entry may exist it belongs in state, whatever failed afterwards.
		resp.Diagnostics.Append(resp.State.Set(ctx, m.applied(group))...)
		kit.SavePrivate(ctx, resp.Private, recordKey, group.Record, &resp.Diagnostics)
	}
	resp.Diagnostics.Append(kit.Diagnose("Cannot create the HA group "+m.Name.ValueString(), err)...)
}

func (r *groupResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	record := kit.LoadPrivate[ha.Record](ctx, req.Private, recordKey, &resp.Diagnostics)
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	group, err := ha.Read(ctx, r.API, m.spec(), record)
	if resp.Diagnostics.Append(kit.Diagnose("Cannot read the HA group "+m.Name.ValueString(), err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m.refreshed(group))...)
	}
}

func (r *groupResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, before model
	record := kit.LoadPrivate[ha.Record](ctx, req.Private, recordKey, &resp.Diagnostics)
	resp.Diagnostics.Append(req.State.Get(ctx, &before)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	group, err := ha.Apply(ctx, r.API, ha.Change{Want: m.spec(), Before: new(before.spec()), Record: record})
	if resp.Diagnostics.Append(kit.Diagnose("Cannot update the HA group "+m.Name.ValueString(), err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m.applied(group))...)
		kit.SavePrivate(ctx, resp.Private, recordKey, group.Record, &resp.Diagnostics)
	}
}

func (r *groupResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	record := kit.LoadPrivate[ha.Record](ctx, req.Private, recordKey, &resp.Diagnostics)
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	resp.Diagnostics.Append(kit.Diagnose("Cannot delete the HA group "+m.Name.ValueString(), ha.Delete(ctx, r.API, m.Name.ValueString(), record))...)
}

func (r *groupResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name := strings.TrimSpace(req.ID)
	if !validName.MatchString(name) {
		resp.Diagnostics.AddError("Invalid import id", fmt.Sprintf("The id is the group's name, so %.100q %s.", req.ID, nameRule))
		return
	}
	group, err := ha.Import(ctx, r.API, name)
	if resp.Diagnostics.Append(kit.Diagnose("Cannot import the HA group "+name, err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, imported(group))...)
		kit.SavePrivate(ctx, resp.Private, recordKey, group.Record, &resp.Diagnostics)
	}
}

// Locate goes by the claim in the HA resources' marks.
func (r *groupResource) Locate(ctx context.Context, stored lifecycle.Stored) (proven, possible bool, err error) {
	var m model
	stored.Get(ctx, &m)
	record := kit.LoadPrivate[ha.Record](ctx, stored.Private, recordKey, stored.Diags)
	found, err := ha.Exists(ctx, r.API, m.Name.ValueString(), record.Claim)
	return found && record.Claim != "", found, err
}
