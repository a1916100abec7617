// Package hagroup is the resource pve_ha_group.
package hagroup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/ha"
)

const recordKey = "record"

type groupResource struct{ lifecycle.Base }

// New returns the resource.
func New() resource.Resource {
	return lifecycle.Identify(&groupResource{lifecycle.Named("ha_group")},
		lifecycle.TextKey("name", "The name of a group that this provider made."))
}

func (r *groupResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	var m model
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "create", m, func(ctx context.Context, api *proxmox.Client) error {
		group, err := ha.Apply(ctx, api, ha.Change{Want: m.spec()})
		if group != nil { // Once an entry may exist it belongs in state, whatever failed afterwards.
			resp.Diagnostics.Append(resp.State.Set(ctx, m.applied(group))...)
			kit.SavePrivate(ctx, resp.Private, recordKey, group.Record, &resp.Diagnostics)
		}
		return err
	})
}

func (r *groupResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if _, err := r.Connections.Proxmox(); errors.Is(err, connection.ErrUnknown) {
		return
	}
	var m model
	record := kit.LoadPrivate[ha.Record](ctx, req.Private, recordKey, &resp.Diagnostics)
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "read", m, func(ctx context.Context, api *proxmox.Client) error {
		group, err := ha.Read(ctx, api, m.spec(), record)
		if err == nil {
			resp.Diagnostics.Append(resp.State.Set(ctx, m.refreshed(group))...)
		}
		return err
	})
}

func (r *groupResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	var m, before model
	record := kit.LoadPrivate[ha.Record](ctx, req.Private, recordKey, &resp.Diagnostics)
	resp.Diagnostics.Append(req.State.Get(ctx, &before)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "update", m, func(ctx context.Context, api *proxmox.Client) error {
		spec := before.spec()
		group, err := ha.Apply(ctx, api, ha.Change{Want: m.spec(), Before: &spec, Record: record})
		if err == nil {
			resp.Diagnostics.Append(resp.State.Set(ctx, m.applied(group))...)
			kit.SavePrivate(ctx, resp.Private, recordKey, group.Record, &resp.Diagnostics)
		}
		return err
	})
}

func (r *groupResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	record := kit.LoadPrivate[ha.Record](ctx, req.Private, recordKey, &resp.Diagnostics)
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "delete", m, func(ctx context.Context, api *proxmox.Client) error {
		return ha.Delete(ctx, api, m.Name.ValueString(), record)
	})
}

func (r *groupResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name := strings.TrimSpace(req.ID)
	if !validName.MatchString(name) {
		resp.Diagnostics.AddError("Invalid import id", fmt.Sprintf("The id is the group's name, so %.100q %s.", req.ID, nameRule))
		return
	}
	r.run(ctx, &resp.Diagnostics, "import", model{Name: types.StringValue(name)}, func(ctx context.Context, api *proxmox.Client) error {
		group, err := ha.Import(ctx, api, name)
		if err == nil {
			resp.Diagnostics.Append(resp.State.Set(ctx, imported(group))...)
			kit.SavePrivate(ctx, resp.Private, recordKey, group.Record, &resp.Diagnostics)
		}
		return err
	})
}

func (r *groupResource) run(ctx context.Context, diags *diag.Diagnostics, verb string, m model, step lifecycle.Step) {
	r.Run(ctx, diags, "Cannot "+verb+" the HA group "+m.Name.ValueString(), step)
}
