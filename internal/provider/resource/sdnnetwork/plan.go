package sdnnetwork

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/sdn"
)

// leavingKey carries the old name to the second call, in which Terraform plans a replacement's new half.
const leavingKey = "leaving"

func (*networkResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if kit.IsSet(m.Name) {
		resp.Diagnostics.Append(kit.Diagnose("", sdn.CheckName(m.Name.ValueString()))...)
	}
	if kit.IsSet(m.CIDR) {
		_, err := sdn.ParseCIDR(m.CIDR.ValueString())
		resp.Diagnostics.Append(kit.Diagnose("", err)...)
	}
}

func (r *networkResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var config, plan, prior *model
	fail := func(err error) bool {
		name := ""
		if plan != nil {
			name = plan.Name.ValueString()
		}
		if !errors.Is(err, connection.ErrUnknown) {
			resp.Diagnostics.Append(kit.Diagnose("Cannot plan the network", r.Connections.NameModuleInputs("network "+name, r.Connections.HoldBack(ctx, err)))...)
		}
		return resp.Diagnostics.HasError()
	}
	resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	if prior != nil && (plan == nil || !plan.Name.Equal(prior.Name)) {
		if !fail(r.planDelete(ctx, prior.Name.ValueString())) && plan != nil {
			kit.SavePrivate(ctx, resp.Private, leavingKey, prior.Name.ValueString(), &resp.Diagnostics)
		}
		return
	}
	if plan == nil {
		return
	}
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() || fail(checkCIDR(prior, *plan)) {
		return
	}
	plan.ID, plan.Bridge = plan.Name, plan.Name
	if cidr := plan.network().CIDR; cidr.IsValid() {
		plan.Gateway = kit.StringOrNull(sdn.Gateway(cidr))
	}
	var planned sdn.Planned
	_, err := r.Connections.Proxmox()
	if err == nil && req.Config.Raw.IsFullyKnown() {
		var leaving string
		if prior == nil {
			leaving = kit.LoadPrivate[string](ctx, req.Private, leavingKey, &resp.Diagnostics)
			err = r.checkPrivileges(ctx, "create", plan.Name.ValueString())
		}
		if err == nil {
			planned, err = r.service().Plan(ctx, config.network(), leaving)
		}
		if err == nil {
			*plan = plan.planned(planned, *config)
		}
	}
	if fail(err) {
		return
	}
	if r.Nodes != nil && !plan.Name.IsUnknown() {
		n := plan.network()
		r.Nodes.Inventory.Plan.ExpectVNet(n.Name, n.Hosts, int(n.MTU), n.CIDR)
		r.Connections.ExpectVNet(n.Name)
	}
	if resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...); resp.Plan.Raw.Equal(req.State.Raw) {
		return
	}
	if prior != nil && fail(r.checkPrivileges(ctx, "change", plan.Name.ValueString())) {
		return
	}
	if planned.Blocked != nil {
		problem.Warn(ctx, planned.Blocked)
	}
}

// planned leaves open what depends on which network of the run makes the controller.
func (m model) planned(p sdn.Planned, config model) model {
	m = m.with(p.Network)
	if p.NewController && config.Controller.IsNull() {
		m.Controller = types.StringUnknown()
	}
	if p.NewController && config.ASN.IsNull() {
		m.ASN = types.Int64Unknown()
	}
	return m
}

func checkCIDR(prior *model, plan model) error {
	if prior == nil || prior.CIDR.IsNull() || plan.CIDR.IsUnknown() || plan.CIDR.Equal(prior.CIDR) {
		return nil
	}
	return problem.At("cidr", "The range of the network "+prior.Name.ValueString()+" cannot change",
		"Its guests would lose their gateway. Set cidr back to %s. To move, add a second network with another name and the new range, "+
			"put new nodes on it, and then remove this one.", prior.CIDR)
}

func (r *networkResource) planDelete(ctx context.Context, name string) error {
	if err := r.checkPrivileges(ctx, "destroy", name, permission.FindSDNUsers.Here()); err != nil || r.API == nil {
		return err
	}
	return r.service().PlanDelete(ctx, name)
}

func (r *networkResource) checkPrivileges(ctx context.Context, verb, name string, more ...permission.Need) error {
	return r.Connections.CheckPrivileges(ctx, verb+" the network "+name,
		append(more, permission.ReadSDN.Here(), permission.ReadSDNHosts.Here(), permission.ChangeSDN.Here())...)
}
