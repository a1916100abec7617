package nodevm

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/cluster/progress"
	"terraform-provider-pve/internal/node/privileges"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
)

func (p *planning) change(ctx context.Context) error {
	kit.KeepUnset(p.config.VMID, &p.plan.VMID, p.state.VMID)
	if err := p.checkIdentity(); err != nil {
		return err
	}
	p.spec.CloudInit.Undecided = p.unknown["cloud_init"] && (p.spec.CloudInit.Revision == "" || p.before.Record.Revision == "")
	// Without a connection nothing can be checked, but what the edit leaves unknown is the same.
	change := state.PredictChange(p.before, p.spec)
	nodes, err := p.connections.Nodes()
	checked := err == nil && len(p.replace) == 0
	access := p.access
	if p.unknown["kubernetes"] && !p.state.Kubernetes.IsNull() { // As when its certificate is being renewed.
		access.Cluster.Client, access.KubernetesErr = p.connections.Kubernetes(ctx, p.state.Kubernetes)
	}
	if checked {
		change, err = p.checker.CheckChange(ctx, p.before, p.spec, p.unknown, access)
	}
	// A new template on a host that is down fails this node at apply, and not the whole plan.
	if down, ok := errors.AsType[*problem.Problem](err); ok && errors.Is(down, inventory.ErrUnreachable) {
		problem.Warn(ctx, down)
		change, checked, err = state.PredictChange(p.before, p.spec), false, nil
	}
	for _, attribute := range change.Replace {
		p.replace = append(p.replace, path.Root(attribute))
	}
	if len(p.replace) > 0 {
		// Terraform plans the new node in a second call.
		return cmp.Or(err, p.remove(ctx))
	}
	p.rebuilds = change.Rebuild
	p.planComputed(ctx, change, checked)
	if err == nil { // A refused edit announces nothing.
		p.announce(ctx, change)
	}
	if checked {
		// A missing privilege hides storages and bridges, and so is the better explanation.
		return cmp.Or(p.connections.CheckPrivileges(ctx, "change "+p.spec.Name, privileges.ToChange(ctx, nodes.Inventory, p.before, p.spec, p.unknown, change, access)...), err)
	}
	return err
}

// checkIdentity finds the edits that make it another node. An import never does.
func (p *planning) checkIdentity() error {
	imported := p.before.Record.Imported
	switch {
	case p.state.UUID.IsNull():
		return problem.New("VM "+p.state.VMID.String()+" has not been read yet", "It was just moved from another resource. Plan again without -refresh=false.")
	case p.state.UUID.ValueString() == "":
		return problem.New("The create of "+p.spec.Name+" never got past its clone", "It cannot be kept as it is. Run `terraform taint` on it, and apply again.")
	case imported && !p.plan.Name.Equal(p.state.Name):
		return problem.At("name", "An import cannot rename its VM",
			"VM %s is named %s. Set name to that, and node_name if its Node has another.", p.state.VMID, p.state.Name)
	case imported && !p.plan.VMID.Equal(p.state.VMID):
		return problem.At("vm_id", "An import cannot renumber its VM", "It has the id %s. Set vm_id to that, or remove it.", p.state.VMID)
	case imported:
		return nil
	}
	for name, same := range map[string]bool{
		"cluster": p.plan.Cluster.Equal(p.state.Cluster), "name": p.plan.Name.Equal(p.state.Name),
		"role": p.plan.Role.Equal(p.state.Role), "vm_id": p.plan.VMID.Equal(p.state.VMID),
	} {
		if !same {
			p.replace = append(p.replace, path.Root(name))
		}
	}
	return nil
}

// planComputed plans the computed attributes of an update: as they are, except for what it may change.
func (p *planning) planComputed(ctx context.Context, change state.Change, checked bool) {
	plan, policy := &p.plan, p.spec.Rollout
	edited := plan.ID.IsUnknown() // The framework has found a difference.
	plan.keepComputed(p.config.attributeModel, p.state.attributeModel)
	kit.KeepUnset(p.config.DiskGiB, &plan.DiskGiB, p.state.DiskGiB)
	kit.KeepUnset(p.config.Storage, &plan.Storage, p.state.Storage)
	plan.computed = p.state.computed

	byRevision := p.spec.CloudInit.Revision != "" && p.before.Record.Revision != ""
	unsureOutdated := p.spec.LayoutUndecided || p.anyUnknown("template", "bootstrap") || !byRevision && p.anyUnknown("cloud_init", "dns", "networks") ||
		!checked && !plan.Template.Equal(p.state.Template)
	unsureHardware := p.unknown.MayNeedRestart() || p.anyUnknown("data_disks", "networks", "started")
	unsureRollout := p.anyUnknown("rollout", "protection", "started") && (p.unknown["rollout"] || policy.Reboot || policy.Rebuild)
	mayRebuild := change.Rebuild || unsureOutdated && policy.Rebuild || unsureRollout && (change.Outdated || unsureOutdated)
	unsureUpgrade := policy.Upgrade && p.unknown["bootstrap"] && p.spec.Bootstrap.Version == "" ||
		change.Upgrade && (!checked || p.anyUnknown("rollout", "started", "agent", "cloud_init"))
	mayRoll := change.Roll || mayRebuild || unsureUpgrade || unsureRollout || unsureHardware && policy.Reboot
	if mayRebuild && !change.Rebuild {
		problem.Warn(ctx, problem.At("rollout", "The boot disk of "+p.spec.Name+" may be erased",
			"Its template, cloud-init or rollout is not known until apply. If the node is then outdated, it is drained and rebuilt once the cluster can spare it."))
	}

	if unsureUpgrade && !change.Upgrade && !policy.Rebuild {
		problem.Warn(ctx, problem.At("rollout", "Nodes of "+p.spec.Cluster+" may be upgraded in place",
			"The version of %s is not known until apply. If it is then a newer one, the node is drained and upgraded once the cluster can spare it.", p.spec.Name))
	}

	// The guest goes on with an upgrade that it has begun, whatever the configuration now says.
	unsureUpgrade = unsureUpgrade || p.before.Record.Roll == mark.Upgrade && !change.Upgrade

	plan.Outdated = types.BoolValue(change.Outdated && !change.Rebuild)
	if unsureOutdated || unsureUpgrade || mayRebuild && !change.Rebuild {
		plan.Outdated = types.BoolUnknown()
	}
	p.mayBeOutdated = unsureOutdated
	p.planOutdated(change)
	p.planVersion(change, mayRebuild || unsureUpgrade)
	// Whether the guest agent answers may be different at apply.
	unsureAgent := len(change.GuestEdits) > 0 || change.GuestEditsLeft && edited
	if unsureAgent {
		plan.Outdated, plan.OutdatedReason = types.BoolUnknown(), types.StringUnknown()
	}
	p.noteRoll(change, mayRebuild)
	if change.Hardware || unsureAgent || unsureHardware || mayRoll || p.unknown.HidesGuestEdits(p.spec.CloudInit) {
		plan.Pending, plan.InstanceType = types.ListUnknown(types.StringType), types.StringUnknown()
	}
	if mayRoll {
		plan.Host = types.StringUnknown() // HA may start it elsewhere. Update takes this as the sign that a roll was announced.
	}
	if mayRebuild && p.config.DiskGiB.IsNull() {
		plan.DiskGiB = types.Float64Unknown()
	}
	p.planAddresses(change.Addresses || p.anyUnknown("networks", "started"), mayRoll)
}

func (p *planning) planAddresses(edited, restarts bool) {
	v4, v6 := p.spec.StaticAddresses()
	if edited || restarts && v4 == "" {
		p.plan.IPv4Address = types.StringUnknown()
	}
	if edited || restarts && v6 == "" && (p.spec.Networks == nil || !p.state.IPv6Address.IsNull()) {
		p.plan.IPv6Address = types.StringUnknown()
	}
	if edited {
		p.plan.MACAddresses = types.ListUnknown(types.StringType)
	}
}

func (p *planning) anyUnknown(attributes ...string) bool {
	return slices.ContainsFunc(attributes, func(name string) bool { return p.unknown[name] })
}

// planOutdated plans the reason, once `outdated` is planned.
func (p *planning) planOutdated(change state.Change) {
	switch plan := &p.plan; {
	case plan.Outdated.IsUnknown():
		plan.OutdatedReason = types.StringUnknown()
	case !plan.Outdated.ValueBool():
		plan.OutdatedReason = types.StringNull()
	case p.unknown["cloud_init.revision_inputs_wo"]:
		plan.OutdatedReason = types.StringUnknown()
	default:
		plan.OutdatedReason = kit.StringOrNull(change.OutdatedReason)
	}
}

// planVersion plans the version that the node will run.
func (p *planning) planVersion(change state.Change, unsure bool) {
	plan, wanted := &p.plan, p.spec.Bootstrap.Version
	switch {
	case wanted == "" && p.state.KubernetesVersion.IsNull() && !p.unknown["bootstrap"]:
		plan.KubernetesVersion = types.StringNull()
	case change.Upgrade && !unsure:
		plan.KubernetesVersion = types.StringValue(wanted)
	case !unsure && wanted == p.state.KubernetesVersion.ValueString():
	// A node can also turn out to have the version already.
	case unsure || !plan.Bootstrap.Equal(p.state.Bootstrap) || !plan.OutdatedReason.Equal(p.state.OutdatedReason):
		plan.KubernetesVersion = types.StringUnknown()
	}
}

// announce lists the node in the plan if it is outdated, or is upgraded in place.
func (p *planning) announce(ctx context.Context, change state.Change) {
	reason := change.OutdatedReason
	if reason == "" && p.mayBeOutdated {
		reason = "perhaps, since its template or first-boot data is not known until apply"
	}
	if reason != "" {
		p.connections.Forecast().NoteOutdated(ctx, forecast.Outdated{Cluster: p.spec.Cluster, Name: p.spec.Name, Reason: reason, Rebuilt: change.Rebuild, HeldBack: change.HeldBack})
	}
	if change.Upgrade {
		node := progress.Node{Name: p.spec.Name, ControlPlane: p.spec.Role == mark.ControlPlane}
		p.connections.Forecast().NoteUpgrade(ctx, forecast.Upgrade{Node: node, Cluster: p.spec.Cluster, From: change.Version, To: p.spec.Bootstrap.Version})
	}
}
