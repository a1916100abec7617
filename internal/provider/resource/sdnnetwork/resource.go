// Package sdnnetwork is the resource pve_sdn_network.
package sdnnetwork

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/connection"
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

// New returns the resource.
func New() resource.Resource {
	return lifecycle.Identify(&networkResource{lifecycle.Named("sdn_network")},
		lifecycle.TextKey("name", "The name of a network that this provider made."))
}

func (r *networkResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	r.write(ctx, "create", sdn.Service.Create, req.Config, req.Plan, &resp.State, &resp.Diagnostics)
}

func (r *networkResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	r.write(ctx, "update", sdn.Service.Update, req.Config, req.Plan, &resp.State, &resp.Diagnostics)
}

type change func(sdn.Service, context.Context, sdn.Network) (sdn.Network, error)

func (r *networkResource) write(ctx context.Context, verb string, apply change, config tfsdk.Config, plan tfsdk.Plan, state *tfsdk.State, diags *diag.Diagnostics) {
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
	r.run(ctx, diags, verb, want.Name, func(ctx context.Context, service sdn.Service) error {
		n, err := apply(service, ctx, want)
		if err == nil {
			diags.Append(state.Set(ctx, m.with(n))...)
		}
		return err
	})
}

func (r *networkResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if _, err := r.service(); errors.Is(err, connection.ErrUnknown) {
		return
	}
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	name := m.Name.ValueString()
	r.run(ctx, &resp.Diagnostics, "read", name, func(ctx context.Context, service sdn.Service) error {
		n, err := service.Read(ctx, name)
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
		return err
	})
}

func (r *networkResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "delete", m.Name.ValueString(), func(ctx context.Context, service sdn.Service) error {
		return service.Delete(ctx, m.Name.ValueString())
	})
}

func (r *networkResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name := strings.TrimSpace(req.ID)
	r.run(ctx, &resp.Diagnostics, "import", name, func(ctx context.Context, service sdn.Service) error {
		if err := sdn.CheckName(name); err != nil {
			return err
		}
		n, err := service.Read(ctx, name)
		if err != nil {
			return err
		}
		if n == nil {
			return problem.New("This provider has made no network "+name,
				"Only a network that bears its mark can be imported. Use any other VNet as a node's bridge, without managing it.")
		}
		resp.Diagnostics.Append(resp.State.Set(ctx, model{}.with(*n))...)
		return nil
	})
}

func (r *networkResource) service() (sdn.Service, error) {
	api, err := r.Connections.Proxmox()
	return sdn.Service{API: api}, err
}

// run takes one step against Proxmox and reports its warnings and its error.
func (r *networkResource) run(ctx context.Context, diags *diag.Diagnostics, verb, name string, step func(context.Context, sdn.Service) error) {
	ctx, report := kit.CollectWarnings(ctx, diags)
	defer report()
	service, err := r.service()
	if err == nil {
		err = step(ctx, service)
	}
	diags.Append(kit.Diagnose("Cannot "+verb+" the network "+name, err)...)
}
