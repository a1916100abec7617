package hagroup

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/connection"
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
		r.plan(ctx, resp, before, func(ctx context.Context, _ *proxmox.Client) error { return r.permit(ctx, "destroy", before) })
		return
	}
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	m.ID = m.Name
	edited := !req.Plan.Raw.Equal(req.State.Raw)
	// A replacement's new half is planned with the old one's private state.
	record := kit.LoadPrivate[ha.Record](ctx, req.Private, recordKey, &resp.Diagnostics)
	change, verb := ha.Change{Want: m.spec(), Replaces: record.Claim}, "create"
	if !req.State.Raw.IsNull() {
		spec := before.spec()
		change, verb = ha.Change{Want: m.spec(), Before: &spec, Record: record}, "change"
	}
	r.plan(ctx, resp, m, func(ctx context.Context, api *proxmox.Client) error {
		if edited {
			if err := r.permit(ctx, verb, m); err != nil {
				return err
			}
		}
		// A new name is planned once more, as a create.
		if !m.checkable() || change.Before != nil && !m.Name.Equal(before.Name) {
			return nil
		}
		writes, err := ha.Plan(ctx, api, change)
		if err != nil || edited {
			return err
		}
		// A VM leaves HA when it is destroyed, and a successor with the same id changes no argument.
		if nodes, err := r.Connections.Nodes(); err == nil && slices.ContainsFunc(change.Want.VMs, nodes.WillCreate) {
			m.HostOrder = types.MapUnknown(orderType)
			return r.permit(ctx, verb, m)
		}
		if len(writes) == 0 {
			return nil
		}
		// No argument shows this difference, so the warning has to.
		m.HostOrder = types.MapUnknown(orderType)
		problem.Warn(ctx, problem.New("The HA group "+m.Name.ValueString()+" differs from its configuration",
			"Its entries or the cluster's hosts have changed. Applying will %s.", strings.Join(writes, ", ")))
		return r.permit(ctx, verb, m)
	})
	resp.Diagnostics.Append(resp.Plan.Set(ctx, m)...)
}

// plan skips a check while the connection is unknown.
func (r *groupResource) plan(ctx context.Context, resp *resource.ModifyPlanResponse, m model, check func(context.Context, *proxmox.Client) error) {
	if _, err := r.Connections.Proxmox(); !errors.Is(err, connection.ErrUnknown) {
		r.run(ctx, &resp.Diagnostics, "plan", m, func(ctx context.Context, api *proxmox.Client) error {
			return r.Connections.HoldBack(ctx, check(ctx, api))
		})
	}
}

func (r *groupResource) permit(ctx context.Context, verb string, m model) error {
	return r.Connections.CheckPrivileges(ctx, verb+" the HA group "+m.Name.ValueString(), permission.ReadHA.Here(), permission.ChangeHA.Here())
}
