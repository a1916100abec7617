package nodevm

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/addons"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/diagnose"
	"terraform-provider-pve/internal/provider/kubeattr"
)

func (*nodeResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	ctx, report := diagnose.Warnings(ctx, &resp.Diagnostics)
	defer report()
	var config model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	spec, specErr := config.spec()
	unknown, err := unknownAttributes(req.Config.Raw)
	if err = errors.Join(specErr, err); err == nil {
		err = spec.Validate(ctx, unknown)
	}
	resp.Diagnostics.Append(diagnose.Error("Invalid node configuration", err)...)
}

// planning is one node's plan in the making.
type planning struct {
	connections         *connection.Set
	config, plan, state model
	spec                node.Spec
	unknown             node.Unknown
	before              node.Node
	replace             path.Paths
}

func (r *nodeResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	ctx, report := diagnose.Warnings(ctx, &resp.Diagnostics)
	defer report()
	p := planning{connections: r.connections}
	exists := !req.State.Raw.IsNull()
	if exists {
		resp.Diagnostics.Append(req.State.Get(ctx, &p.state)...)
		p.before = p.state.node(loadRecord(ctx, req.Private, &resp.Diagnostics))
	}
	if req.Plan.Raw.IsNull() {
		p.warnOfRemoval(ctx)
		return
	}
	resp.Diagnostics.Append(req.Config.Get(ctx, &p.config)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &p.plan)...); resp.Diagnostics.HasError() {
		return
	}
	var specErr, unknownErr error
	p.spec, specErr = p.config.spec()
	p.unknown, unknownErr = unknownAttributes(req.Config.Raw)
	err := errors.Join(specErr, unknownErr, p.checkKubernetes(ctx))
	switch {
	case err != nil:
	case exists:
		err = p.change(ctx)
	default:
		err = p.create(ctx)
	}
	if !errors.Is(err, connection.ErrUnknown) {
		resp.Diagnostics.Append(diagnose.Error("Cannot plan "+p.spec.Name, err)...)
	}
	resp.RequiresReplace = p.replace
	resp.Diagnostics.Append(resp.Plan.Set(ctx, p.plan)...)
}

func (p *planning) warnOfRemoval(ctx context.Context) {
	p.before.WarnOfRemoval(ctx, p.connections.HasKubernetes(p.state.Kubernetes))
}

// checkKubernetes looks only at what was edited. A file is not read, as it may come later in the apply.
func (p *planning) checkKubernetes(ctx context.Context) error {
	if p.spec.WaitFor == node.WaitNode && !p.config.WaitFor.Equal(p.state.WaitFor) && !p.connections.HasKubernetes(p.config.Kubernetes) {
		return node.NeedsKubernetes()
	}
	access, _ := kubeattr.Access(ctx, p.config.Kubernetes)
	if access == nil || access.Kubeconfig == "" || p.config.Kubernetes.Equal(p.state.Kubernetes) {
		return nil
	}
	if _, err := p.connections.Kubernetes(ctx, p.config.Kubernetes); !errors.Is(err, connection.ErrUnknown) {
		return err
	}
	return nil
}

func (p *planning) create(ctx context.Context) error {
	p.plan.Outdated, p.plan.Pending = types.BoolValue(false), list(nil)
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
	return nodes.CheckNew(ctx, p.spec, p.unknown)
}

func (p *planning) change(ctx context.Context) error {
	keep(p.config.VMID, &p.plan.VMID, p.state.VMID)
	for name, same := range map[string]bool{
		"cluster": p.plan.Cluster.Equal(p.state.Cluster), "name": p.plan.Name.Equal(p.state.Name),
		"role": p.plan.Role.Equal(p.state.Role), "vm_id": p.plan.VMID.Equal(p.state.VMID),
	} {
		if !same {
			p.replace = append(p.replace, path.Root(name))
		}
	}
	if len(p.replace) > 0 {
		// Terraform plans the new node in a second call.
		p.warnOfRemoval(ctx)
		return nil
	}
	keep(p.config.Cores, &p.plan.Cores, p.state.Cores)
	keep(p.config.MemoryMiB, &p.plan.MemoryMiB, p.state.MemoryMiB)
	keep(p.config.DiskGiB, &p.plan.DiskGiB, p.state.DiskGiB)
	keep(p.config.Storage, &p.plan.Storage, p.state.Storage)
	p.plan.facts = p.state.facts

	// Without a connection nothing can be checked, but what the edit leaves unknown is the same.
	change := node.Foresee(p.before, p.spec)
	nodes, err := p.connections.Nodes()
	if err == nil {
		change.Outdated, err = nodes.CheckChange(ctx, p.before, p.spec, p.unknown)
		p.plan.Outdated = types.BoolValue(change.Outdated)
	} else if !p.plan.Template.Equal(p.state.Template) || change.Outdated != p.state.Outdated.ValueBool() {
		p.plan.Outdated = types.BoolUnknown()
	}
	if p.anyUnknown("template", "cloud_init", "dns", "networks") {
		p.plan.Outdated = types.BoolUnknown()
	}
	if change.Hardware || p.anyUnknown("cores", "memory_mib", "disk_gib", "cpu_type", "agent", "pci_mappings", "data_disks", "networks", "started") {
		p.plan.Pending, p.plan.InstanceType = types.ListUnknown(types.StringType), types.StringUnknown()
	}
	if change.Addresses || p.anyUnknown("networks", "started") {
		p.plan.IPv4Address, p.plan.IPv6Address = types.StringUnknown(), types.StringUnknown()
		p.plan.MACAddresses = types.ListUnknown(types.StringType)
	}
	p.before.WarnOfPending(ctx)
	return err
}

func (p *planning) anyUnknown(attributes ...string) bool {
	return slices.ContainsFunc(attributes, func(name string) bool { return p.unknown[name] })
}

// keep plans the value that the node has for an attribute that is unset.
func keep[T attr.Value](configured T, planned *T, prior T) {
	if configured.IsNull() {
		*planned = prior
	}
}
