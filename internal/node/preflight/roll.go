package preflight

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/agent"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// checkRoll says in the plan what will happen to the node, or what it is waiting for.
func (c *Checker) checkRoll(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown, change state.Change, access members.Access) error {
	name := desired.Name
	if change.Outdated && desired.Rollout.Rebuild && ptr.Deref(desired.Protection, false) {
		problem.Warn(ctx, problem.At("protection", name+" stays outdated", "It is protected, so it is not rebuilt. Set protection = false to let it."))
	}
	if !change.Roll {
		node.WarnOfPending(ctx, &before)
		return nil
	}
	if access.Cluster.Client == nil && access.KubernetesErr == nil {
		if !ptr.Deref(desired.Agent, true) {
			return node.NoHealthCheckError(name)
		}
		problem.Warn(ctx, problem.At("rollout", "Nodes of "+desired.Cluster+" will go down without a drain",
			"They have no Kubernetes access, so the health check is the guest agent, which does not show that a node is Ready. "+
				"Set kubernetes on them or on the provider."))
	}
	switch {
	case change.Rebuild:
		return c.checkRebuild(ctx, before, desired, unknown, access)
	case before.Record.Roll == mark.Upgrade && before.MidRoll():
		problem.Warn(ctx, problem.At("rollout", "The upgrade of "+name+" will be resumed", "An earlier apply did not see it end. If it has failed, it is tried once more."))
	case change.Upgrade:
		if c.checkUpgrade(ctx, before, desired, unknown); change.Restart {
			warnOfRestart(ctx, before)
		}
	case before.MidRoll() && desired.Rollout.Rebuild:
		problem.Warn(ctx, problem.At("rollout", "The roll of "+name+" will be resumed",
			"An earlier apply did not see it come back. If it was being rebuilt and is still down, its boot disk is erased once more."))
	case before.MidRoll():
		problem.Warn(ctx, problem.At("rollout", "The roll of "+name+" will be resumed", "An earlier apply did not see it come back. If it is still down, it is restarted once more."))
	default:
		warnOfRestart(ctx, before)
	}
	return nil
}

func warnOfRestart(ctx context.Context, n state.Node) {
	problem.Warn(ctx, problem.At("rollout", n.Spec.Name+" will be restarted", "If the change needs it, the node is drained and VM %d restarted, within rollout.max_unavailable.", n.ID))
}

// checkUpgrade only warns, since a later apply may find the agent mended. The apply stops before the drain.
func (c *Checker) checkUpgrade(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown) {
	if before.Record.HidesEdits(desired) && !unknown["cloud_init"] {
		state.WarnOfHiddenEdits(ctx, desired, "version")
	}
	m, err := vm.Find(ctx, c.inventory, before.Identity)
	if err != nil || !before.Spec.Started {
		return
	}
	// A missing privilege has its own error, with the commands that grant it.
	if err := agent.Check(ctx, m); err != nil && !errors.Is(err, agent.ErrForbidden) {
		problem.Warn(ctx, problem.At("rollout", "The upgrade of nodes of "+desired.Cluster+" would fail",
			"%s cannot be upgraded in place, because %w. The apply stops before it drains the node. "+
				"Or set rollout.rebuild to rebuild it at the new version, or rollout.upgrade = false to hold that back.", desired.Name, err))
	}
}

func (c *Checker) warnOfEvictions(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown, access members.Access) {
	const how = "%s gets such a taint once they have left it, within their disruption budgets and rollout.max_unavailable."
	if unknown["taints"] {
		problem.Warn(ctx, problem.At("taints", "Pods may be evicted for taints that are not known yet", "A NoExecute taint evicts the pods that do not tolerate it. "+how, desired.Name))
	}
	had := before.Spec.Metadata
	if had.Taints == nil && len(desired.Metadata.NewlyEvicting(had)) > 0 { // The state does not say what the Node has.
		nodes, ours := c.nodes.Members.KnownNodes(ctx, access), before.InKubernetes("")
		if i := slices.IndexFunc(nodes, func(found corev1.Node) bool { return ours.Is(&found) }); i >= 0 {
			had = desired.Metadata.FoundOn(&nodes[i], nil)
		}
	}
	if added := desired.Metadata.NewlyEvicting(had); len(added) > 0 {
		problem.Warn(ctx, problem.At("taints", "Pods that do not tolerate "+strings.Join(distro.TaintStrings(added), ", ")+" will be evicted", how, desired.Name))
	}
}

func (c *Checker) checkRebuild(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown, access members.Access) error {
	problem.Warn(ctx, problem.At("rollout", "The boot disk of "+desired.Name+" will be erased",
		"The node is taken out of its cluster, within rollout.max_unavailable, and VM %d gets a new disk from %s and a new first boot. Its data disks and CSI volumes are kept.", before.ID, desired.Template))
	if err := c.nodes.CheckNotOnlyMember(ctx, desired, access); err != nil {
		return err
	}
	if desired.Role == mark.ControlPlane && !unknown["etcd"] {
		access.Cluster.WarnIfCannotLeaveEtcd(ctx, before.InKubernetes(""), true)
	}
	m, err := vm.Find(ctx, c.inventory, before.Identity)
	if err == nil {
		_, err = schedule.ForRebuild(ctx, c.inventory, desired, m, withPlannedTemplate(c.inventory, desired, unknown))
	}
	// A template that has since been deleted is not the edit's fault, and must not block the plan.
	if errors.Is(err, inventory.ErrUnreachable) || before.Spec.Template == desired.Template && errors.Is(err, inventory.ErrNoTemplate) {
		return warnInstead(ctx, err)
	}
	return err
}

// CheckUnprotected fails the plan that would destroy a protected node. Left to the apply, the refusal would come only
// after a destroy had declared its teardown and deleted what depends on the node.
func CheckUnprotected(n *state.Node) error {
	// On a host that is dead for good, nothing can lift the protection.
	if !ptr.Deref(n.Spec.Protection, false) || drain.RemovalForced(n.Spec.KubernetesName()) {
		return nil
	}
	return problem.New(n.Spec.Name+" is protected", "This plan would destroy it. If you mean that, keep the node for one more apply, with protection = false, and then plan this again.")
}

// WarnOfRemoval says in the plan what destroying the node takes with it.
func WarnOfRemoval(ctx context.Context, n *state.Node, access members.Access) {
	if name := n.Spec.KubernetesName(); access.Cluster.Client != nil || access.KubernetesErr != nil {
		problem.Warn(ctx, problem.New("Node "+name+" will be drained and deleted",
			"Its pods are evicted, within their disruption budgets unless a teardown is declared, and VM %d is destroyed. Its CSI volumes are kept.", n.ID))
	} else {
		problem.Warn(ctx, problem.New("Node "+name+" will go without a drain",
			"VM %d is destroyed. It has no Kubernetes access, so unless a cleanup resource retires it, its pods stop unannounced and its Node stays.", n.ID))
	}
	if n.Spec.Role == mark.ControlPlane {
		access.Cluster.WarnIfCannotLeaveEtcd(ctx, n.InKubernetes(""), false)
	}
	if names := slices.Sorted(maps.Keys(n.Spec.DataDisks)); len(names) > 0 {
		problem.Warn(ctx, problem.New("The data disks of "+n.Spec.Name+" will be erased",
			"They go with VM %d: %s. Volumes of the CSI driver are not touched.", n.ID, strings.Join(names, ", ")))
	}
}

// PlannedErasure is what a rebuild from a spec would erase of a node.
func (c *Checker) PlannedErasure(before state.Node, desired spec.Node) drain.Erasure {
	// A disk that this same edit adds is empty, and one that it drops is detached.
	kept := slices.DeleteFunc(slices.Sorted(maps.Keys(before.Spec.DataDisks)), func(name string) bool {
		_, stays := desired.DataDisks[name]
		return !stays
	})
	return drain.Erasure{Rebuild: true, Kept: kept, Resumed: before.MidRoll(), Mounts: func(ctx context.Context) ([]drain.Mount, error) {
		m, err := vm.Find(ctx, c.inventory, before.Identity)
		if err != nil {
			return nil, err
		}
		return node.Mounts(ctx, m)
	}}
}
