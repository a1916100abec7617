package nodevm

import (
	"cmp"
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/preflight"
	"terraform-provider-pve/internal/node/privileges"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// planning is one node's plan in the making.
type planning struct {
	connections *connection.Set
	// checker is nil without a connection to Proxmox, and then nothing is checked against it.
	checker             *preflight.Checker
	config, plan, state model
	spec                spec.Node
	unknown             spec.Unknown
	before              state.Node
	rebuilds            bool
	replace             path.Paths
	roll                *forecast.Departure
}

func (r *nodeResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	p := planning{connections: r.Connections, checker: r.Connections.Preflight()}
	exists := !req.State.Raw.IsNull()
	record := kit.LoadPrivate[state.Record](ctx, req.Private, recordKey, &resp.Diagnostics)
	if exists {
		resp.Diagnostics.Append(p.state.load(ctx, req.State.Raw)...)
		p.before = p.state.node(record)
	}
	r.noteCause(ctx, req, resp)
	if req.Plan.Raw.IsNull() {
		lifecycle.NoteSuccessor(ctx, req, resp, replacement{})
		resp.Diagnostics.Append(kit.Diagnose("Cannot plan the removal of the node "+p.before.Spec.Name, errors.Join(p.remove(ctx), p.checkRemoval(ctx)))...)
		p.forecastRemoval(ctx, resp)
		return
	}
	resp.Diagnostics.Append(p.config.load(ctx, req.Config.Raw)...)
	if resp.Diagnostics.Append(p.plan.load(ctx, req.Plan.Raw)...); resp.Diagnostics.HasError() {
		return
	}
	// At apply the create or update follows in the same slot, unless this fails.
	endCall := r.beginCall(p.plan)
	defer func() {
		if resp.Diagnostics.HasError() {
			endCall(true)
		}
	}()
	proposed := p.plan
	var specErr, unknownErr error
	p.spec, specErr = p.config.spec()
	p.unknown, unknownErr = unknownAttributes(req.Config.Raw)
	err := errors.Join(specErr, unknownErr, p.checkWait())
	p.warnOfKubeconfig(ctx)
	switch {
	case err != nil:
	case exists:
		err = p.change(ctx)
	default:
		err = p.create(ctx)
	}
	resp.Diagnostics.Append(kit.Diagnose("", p.checkSize(ctx, exists, lifecycle.PlansSuccessor(ctx, req, resp)))...)
	if specErr == nil {
		resp.Diagnostics.Append(kit.Diagnose("Cannot plan the node "+p.spec.Name, p.checkWanted(ctx, exists, lifecycle.PlansSuccessor(ctx, req, resp)))...)
	}
	p.firewall(ctx, exists)
	if err != nil && !errors.Is(err, connection.ErrUnknown) {
		// With -target nothing raises an error that was held back until the create, by when the old node is gone.
		if replaces := !exists && (lifecycle.PlansSuccessor(ctx, req, resp) || p.checker.ReplacesVM(ctx, p.spec.Name)); !replaces {
			err = r.Connections.HoldBackFor(ctx, p.spec.Name, err)
		}
		resp.Diagnostics.Append(kit.Diagnose("Cannot plan the node "+p.spec.Name, r.Connections.NameModuleInputs(p.spec.Name, err))...)
	}
	var claims []spec.Claim
	if lifecycle.PlansSuccessor(ctx, req, resp) {
		claims = p.spec.Claims()
	}
	p.forecastNode(ctx, req, resp)
	lifecycle.NoteSuccessor(ctx, req, resp, replacement{
		Name: cmp.Or(p.spec.KubernetesName(), "its-successor"), MaxUnavailable: p.spec.Rollout.MaxUnavailable,
		Template: p.checker.ExistingTemplate(p.spec), Cluster: p.spec.Cluster, NeedsNew: p.checker.AwaitsTemplateOrPool(p.spec), Claims: claims,
	})
	resp.RequiresReplace = p.replace
	resp.Diagnostics.Append(p.plan.store(ctx, proposed, resp.Plan.Set)...)
}

func (p *planning) remove(ctx context.Context) error {
	reach, _ := p.state.reach(ctx, p.connections) // Its drain has been validated.
	preflight.WarnOfRemoval(ctx, &p.before, reach)
	return p.connections.CheckPrivileges(ctx, "destroy "+p.before.Spec.Name, privileges.ToDestroy(p.before)...)
}

// warnOfKubeconfig is no error, since this apply may write the file.
func (p *planning) warnOfKubeconfig(ctx context.Context) {
	if p.config.Kubernetes.IsNull() || p.config.Kubernetes.Equal(p.state.Kubernetes) {
		return
	}
	_, err := p.connections.Kubernetes(ctx, p.config.Kubernetes)
	if trouble, ok := errors.AsType[*problem.Problem](err); ok {
		problem.Warn(ctx, problem.At(trouble.Attribute, trouble.Summary, "%s\n\nThat is fine if this apply writes the file. The node cannot be retired without it.", trouble.Detail))
	}
}

func (p *planning) checkWait() error {
	if p.spec.WaitFor == spec.WaitNode && !p.config.WaitFor.Equal(p.state.WaitFor) && !p.connections.HasKubernetes(p.config.Kubernetes) {
		return node.NoKubernetesError()
	}
	return nil
}

func (p *planning) create(ctx context.Context) error {
	p.plan.Outdated, p.plan.Pending = types.BoolValue(false), kit.StringList(nil)
	p.plan.OutdatedReason = types.StringNull()
	if v4, v6 := p.spec.StaticAddresses(); !p.unknown["networks"] {
		// Known addresses let the plan show what is made from them, such as a load balancer's members.
		if v4 != "" {
			p.plan.IPv4Address = types.StringValue(v4)
		}
		if v6 != "" {
			p.plan.IPv6Address = types.StringValue(v6)
		}
	}
	nodes, err := p.connections.Nodes()
	if err != nil {
		return err
	}
	needs, unseen := privileges.ToCreate(ctx, nodes.Inventory, p.spec, p.unknown)
	if err := p.connections.CheckPrivileges(ctx, "create "+p.spec.Name, append(needs, p.connections.RegionNeeds()...)...); err != nil {
		return errors.Join(err, unseen, p.checker.CheckStorageContent(ctx, p.spec, p.unknown))
	}
	region, err := p.connections.Region(ctx)
	if err != nil && !errors.Is(err, connection.ErrUnknown) {
		return err
	}
	if region != "" {
		p.plan.Region = types.StringValue(region)
	}
	if region != "" && p.spec.ID != 0 {
		p.plan.ProviderID = types.StringValue(addons.ProviderID(region, p.spec.ID))
	}
	reach, _ := p.config.reach(ctx, p.connections) // Its drain has been validated.
	return errors.Join(nodes.Skew.PlanCreate(ctx, p.spec, p.unknown, reach), p.checker.CheckNew(ctx, p.spec, p.unknown))
}
