// Package sdnnetwork is the resource pve_sdn_network.
package sdnnetwork

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/sdn"
)

type networkResource struct{ lifecycle.Base }

var (
	_ resource.ResourceWithValidateConfig = (*networkResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*networkResource)(nil)
)

func New() resource.Resource {
	return lifecycle.Identify(&networkResource{lifecycle.NeedsProxmox("sdn_network")},
		lifecycle.TextKey("name", "The name of a network that this provider made."))
}

func (r *networkResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	write(ctx, "create", r.service().Create, req.Config, req.Plan, &resp.State, &resp.Diagnostics)
}

func (r *networkResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	write(ctx, "update", r.service().Update, req.Config, req.Plan, &resp.State, &resp.Diagnostics)
}

type change func(context.Context, sdn.Network) (sdn.Network, error)

func write(ctx context.Context, verb string, apply change, config tfsdk.Config, plan tfsdk.Plan, state *tfsdk.State, diags *diag.Diagnostics) {
	var (
		m     model
		hosts types.Set
	)
	diags.Append(config.GetAttribute(ctx, path.Root("hosts"), &hosts)...)
	if diags.Append(plan.Get(ctx, &m)...); diags.HasError() {
		return
	}
	want := m.network()
	want.EveryHost = hosts.IsNull()
	n, err := apply(ctx, want)
	if diags.Append(kit.Diagnose("Cannot "+verb+" the network "+want.Name, err)...); err == nil {
		diags.Append(state.Set(ctx, m.with(n))...)
	}
}

func (r *networkResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	name := m.Name.ValueString()
	n, err := r.service().Read(ctx, name)
	switch {
	case err != nil:
	case n != nil:
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(*n))...)
	default:
		// Proxmox leaves out what may not be audited, which must not pass for a deletion.
		if err = r.Connections.CheckPrivileges(ctx, "read the network "+name, permission.ReadSDN.Here()); err == nil {
			resp.State.RemoveResource(ctx)
		}
	}
	resp.Diagnostics.Append(kit.Diagnose("Cannot read the network "+name, err)...)
}

func (r *networkResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	resp.Diagnostics.Append(kit.Diagnose("Cannot delete the network "+m.Name.ValueString(), r.service().Delete(ctx, m.Name.ValueString()))...)
}

func (r *networkResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name := strings.TrimSpace(req.ID)
	var n *sdn.Network
	err := sdn.CheckName(name)
	if err == nil {
		n, err = r.service().Read(ctx, name)
	}
	if err == nil && n == nil {
		err = problem.New("This provider has made no network "+name,
			"Only a network that bears its mark can be imported. Use any other VNet as a node's bridge, without managing it.")
	}
	if resp.Diagnostics.Append(kit.Diagnose("Cannot import the network "+name, err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, model{}.with(*n))...)
	}
}

func (r *networkResource) service() sdn.Service { return sdn.Service{API: r.API} }

// Locate finds no proof, since a network's mark has only its name.
func (r *networkResource) Locate(ctx context.Context, stored lifecycle.Stored) (proven, possible bool, err error) {
	var m model
	stored.Get(ctx, &m)
	network, err := r.service().Read(ctx, m.Name.ValueString())
	return false, network != nil, err
}
