package nodevm

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/node/privileges"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/mark"
)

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
