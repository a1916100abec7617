package hagroup

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/ha"
	"terraform-provider-pve/internal/pve/permission"
)

func (*groupResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); !resp.Diagnostics.HasError() && m.checkable() {
		resp.Diagnostics.Append(kit.Diagnose("Invalid HA group", m.spec().Validate())...)
	}
}

// ModifyPlan asks Proxmox itself what remains to be written. Terraform plans again at apply, without
// a refresh, and by then a VM may have been replaced under the same id.
func (r *groupResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var m, before model
	if !req.State.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &before)...)
	}
	if req.Plan.Raw.IsNull() {
		// The module decides on HA by itself, so that this need not be the user's doing.
		if r.Connections.Reporting() {
			resp.Diagnostics.AddWarning("The VMs of "+before.Name.ValueString()+" leave Proxmox HA",
				"They keep running, but no other host will start one whose own host fails. "+
					"If the cluster module has decided that, set control_plane.ha = true to keep HA, or to hear what it lacks.")
		}
		if r.Connected(&resp.Diagnostics) {
			resp.Diagnostics.Append(r.diagnosePlan(ctx, before, r.checkPrivileges(ctx, "destroy", before))...)
		}
		return
	}
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	m.ID = m.Name
	// A replacement's new half is planned with the old one's private state.
	record := kit.LoadPrivate[ha.Record](ctx, req.Private, recordKey, &resp.Diagnostics)
	change := ha.Change{Want: m.spec(), Replaces: record.Claim}
	if !req.State.Raw.IsNull() {
		change = ha.Change{Want: m.spec(), Before: new(before.spec()), Record: record}
	}
	if r.Connected(&resp.Diagnostics) {
		resp.Diagnostics.Append(r.diagnosePlan(ctx, m, r.plan(ctx, &m, change, !req.Plan.Raw.Equal(req.State.Raw)))...)
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, m)...)
}

// plan checks the change, and makes host_order unknown if Proxmox needs a write that no argument shows.
func (r *groupResource) plan(ctx context.Context, m *model, change ha.Change, edited bool) error {
	verb := "create"
	if change.Before != nil {
		verb = "change"
	}
	if edited {
		if err := r.checkPrivileges(ctx, verb, *m); err != nil {
			return err
		}
	}
	// A new name is planned once more, as a create.
	if !m.checkable() || change.Before != nil && change.Want.Name != change.Before.Name {
		return nil
	}
	writes, err := ha.Plan(ctx, r.API, change)
	if err == nil && (ha.AddsJobs(writes) || change.Want.Replicate && change.Want.Pending > 0) {
		err = r.checkReplicationPrivileges(ctx, change.Want)
	}
	switch {
	case err != nil || edited:
		return err
	case slices.ContainsFunc(change.Want.VMs, r.Nodes.Inventory.Plan.WillCreate):
		// A VM leaves HA when it is destroyed, and a successor with the same id changes no argument.
	case len(writes) == 0:
		return nil
	default:
		problem.Warn(ctx, problem.New("The HA group "+m.Name.ValueString()+" differs from its configuration",
			"Its entries or the cluster's hosts have changed. Applying will %s.", strings.Join(writes, ", ")))
	}
	m.HostOrder = types.MapUnknown(orderType)
	return r.checkPrivileges(ctx, verb, *m)
}

func (r *groupResource) diagnosePlan(ctx context.Context, m model, err error) diag.Diagnostics {
	return kit.Diagnose("Cannot plan the HA group "+m.Name.ValueString(), r.Connections.HoldBack(ctx, err))
}

func (r *groupResource) checkPrivileges(ctx context.Context, verb string, m model) error {
	return r.Connections.CheckPrivileges(ctx, verb+" the HA group "+m.Name.ValueString(), permission.ReadHA.Here(), permission.ChangeHA.Here())
}

func (r *groupResource) checkReplicationPrivileges(ctx context.Context, want ha.Spec) error {
	version, err := r.API.Version(ctx)
	if err != nil {
		return err
	}
	return r.Connections.CheckPrivileges(ctx, "replicate the VMs of the HA group "+want.Name, permission.ToReplicate(version, want.VMs, want.Pending > 0)...)
}
