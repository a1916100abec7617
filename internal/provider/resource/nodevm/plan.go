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
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/preflight"
	"terraform-provider-pve/internal/node/privileges"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/mark"
)

// planning is one node's plan in the making.
type planning struct {
	connections *connection.Set
	// checker is nil without a connection to Proxmox, and then nothing is checked against it.
	checker *preflight.Checker
	// access is the configuration's way to the cluster, or for a removal the state's.
	access members.Access

	config, plan, state model
	spec                spec.Node
	unknown             spec.Unknown
	before              state.Node
	// exists tells that the state has the node, and isSuccessor that this is the second half of a replacement.
	exists, isSuccessor bool

	// The rest is what the plan has decided.
	rebuilds, mayBeOutdated bool
	replace                 path.Paths
	roll                    *forecast.Departure
}

func (r *nodeResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	p := planning{connections: r.Connections, checker: r.Connections.Preflight(), exists: !req.State.Raw.IsNull()}
	if p.exists {
		resp.Diagnostics.Append(p.state.load(ctx, req.State.Raw)...)
		p.before = p.state.node(kit.LoadPrivate[state.Record](ctx, req.Private, recordKey, &resp.Diagnostics))
	}
	r.noteDeleteCause(ctx, req, resp)
	if req.Plan.Raw.IsNull() {
		lifecycle.NoteSuccessor(ctx, req, resp, replacement{})
		p.planRemoval(ctx, resp)
		return
	}
	resp.Diagnostics.Append(p.config.load(ctx, req.Config.Raw)...)
	if resp.Diagnostics.Append(p.plan.load(ctx, req.Plan.Raw)...); resp.Diagnostics.HasError() {
		return
	}
	// An apply plans each node again, and its create or update follows at once unless that fails.
	endCall := r.beginCall(p.plan)
	proposed := p.plan
	p.isSuccessor = lifecycle.PlansSuccessor(ctx, req, resp)
	p.planNode(ctx, req, resp)
	lifecycle.NoteSuccessor(ctx, req, resp, p.asReplacement())
	resp.RequiresReplace = p.replace
	if resp.Diagnostics.Append(p.plan.store(ctx, proposed, resp.Plan.Set)...); resp.Diagnostics.HasError() {
		endCall(true)
	}
}

// planRemoval is for a node that has left the configuration.
func (p *planning) planRemoval(ctx context.Context, resp *resource.ModifyPlanResponse) {
	p.access, _ = p.state.access(ctx, p.connections) // Its drain has been validated.
	err := errors.Join(p.remove(ctx), p.checkCluster(ctx, preflight.NodePlan{Before: &p.before, Access: p.access}))
	resp.Diagnostics.Append(kit.Diagnose("Cannot plan the removal of the node "+p.before.Spec.Name, err)...)
	p.forecastRemoval(ctx, resp)
}

// planNode is for a node that the configuration has.
func (p *planning) planNode(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var specErr, unknownErr error
	p.spec, specErr = p.config.spec()
	p.unknown, unknownErr = unknownAttributes(req.Config.Raw)
	p.access, _ = p.config.access(ctx, p.connections) // Its drain has been validated.
	err := errors.Join(specErr, unknownErr, p.checkKubernetesAccess())
	p.warnOfKubeconfig(ctx)
	switch {
	case err != nil:
	case p.exists:
		err = p.change(ctx)
	default:
		err = p.create(ctx)
	}
	summary := "Cannot plan the node " + p.spec.Name
	resp.Diagnostics.Append(kit.Diagnose("", p.checkSize(ctx))...)
	if specErr == nil {
		resp.Diagnostics.Append(kit.Diagnose(summary, p.checkWanted(ctx))...)
	}
	p.firewall(ctx)
	if err != nil && !errors.Is(err, connection.ErrUnknown) {
		// With -target nothing raises an error that was held back until the create, by when the old node is gone.
		if replaces := !p.exists && (p.isSuccessor || p.checker.ReplacesVM(ctx, p.spec.Name)); !replaces {
			err = p.connections.HoldBackFor(ctx, p.spec.Name, err)
		}
		resp.Diagnostics.Append(kit.Diagnose(summary, p.connections.NameModuleInputs(p.spec.Name, err))...)
	}
	p.forecastNode(ctx, resp)
}

// asReplacement is what the Delete of an old node has to know, should this plan turn out to replace one.
func (p *planning) asReplacement() replacement {
	successor := replacement{
		Name: cmp.Or(p.spec.KubernetesName(), "its-successor"), MaxUnavailable: p.spec.Rollout.MaxUnavailable,
		Template: p.checker.ExistingTemplate(p.spec), Cluster: p.spec.Cluster, NeedsNew: p.checker.AwaitsTemplateOrPool(p.spec),
	}
	if p.isSuccessor {
		successor.Claims = p.spec.Claims()
	}
	return successor
}

func (p *planning) remove(ctx context.Context) error {
	if err := preflight.CheckUnprotected(&p.before); err != nil {
		return err
	}
	access, _ := p.state.access(ctx, p.connections) // Its drain has been validated.
	preflight.WarnOfRemoval(ctx, &p.before, access)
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

func (p *planning) checkKubernetesAccess() error {
	switch {
	case p.connections.HasKubernetes(p.config.Kubernetes):
	case p.spec.WaitFor == spec.WaitNode && !p.config.WaitFor.Equal(p.state.WaitFor):
		return node.NoKubernetesError()
	case p.spec.Metadata.Differs(p.before.Spec.Metadata):
		return node.NoKubernetesForLabelsError()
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
	return errors.Join(nodes.Skew.PlanCreate(ctx, p.spec, p.unknown, p.access), p.checker.CheckNew(ctx, p.spec, p.unknown))
}

// checkSize is for a node that is about to have a first boot. It is not part of ValidateConfig,
// since a control plane that was shrunk after its first boot runs on.
func (p *planning) checkSize(ctx context.Context) error {
	const ignored = "ignore_preflight_errors"
	installer := all.FindInstaller(p.spec.Bootstrap.Distribution)
	if p.exists && !p.rebuilds || p.spec.Role != mark.ControlPlane || installer == nil || p.unknown["bootstrap."+ignored] {
		return nil
	}
	err := installer.CheckControlPlaneSize(p.spec.Cores, p.spec.MemoryMiB, fieldsOf(p.config.Bootstrap).texts(ignored))
	if p.isSuccessor { // With -target nothing would raise it before the old node is gone.
		return p.connections.NameModuleInputs(p.spec.Name, err)
	}
	return p.connections.HoldBackFor(ctx, p.spec.Name, err)
}
