package node

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/quorum"
)

// checkRoll says in the plan what will happen to the node, or what it is waiting for.
func (s *Service) checkRoll(ctx context.Context, before Node, spec Spec, unknown Unknown, change Change, reach Reach) error {
	name := spec.Name
	if change.Outdated && spec.Rollout.Rebuild && valueOr(spec.Protection, false) {
		problem.Warn(ctx, problem.At("protection", name+" stays outdated", "It is protected, so it is not rebuilt. Set protection = false to let it."))
	}
	if !change.Roll {
		before.WarnOfPending(ctx)
		return nil
	}
	if reach.Cluster.Client == nil && reach.KubernetesErr == nil {
		if !valueOr(spec.Agent, true) {
			return noHealthCheck(name)
		}
		problem.Warn(ctx, problem.At("rollout", "Nodes of "+spec.Cluster+" will go down without a drain",
			"They have no Kubernetes access, so the health check is the guest agent, which does not show that a node is Ready. "+
				"Set kubernetes on them or on the provider."))
	}
	switch {
	case change.Rebuild:
		return s.checkRebuild(ctx, before, spec, unknown, reach)
	case before.midRoll() && spec.Rollout.Rebuild:
		problem.Warn(ctx, problem.At("rollout", "The roll of "+name+" will be resumed",
			"An earlier apply did not see it come back. If it was being rebuilt and is still down, its boot disk is erased once more."))
	case before.midRoll():
		problem.Warn(ctx, problem.At("rollout", "The roll of "+name+" will be resumed", "An earlier apply did not see it come back. If it is still down, it is restarted once more."))
	default:
		problem.Warn(ctx, problem.At("rollout", name+" will be restarted", "If the change needs it, the node is drained and VM %d restarted, in its turn.", before.ID))
	}
	return nil
}

func noHealthCheck(name string) error {
	return problem.At("rollout", "Nothing would show that "+name+" is back",
		"It has neither Kubernetes access nor a guest agent. Set kubernetes on it or on the provider, or set agent = true and install the agent.")
}

func (s *Service) checkRebuild(ctx context.Context, before Node, spec Spec, unknown Unknown, reach Reach) error {
	problem.Warn(ctx, problem.At("rollout", "The boot disk of "+spec.Name+" will be erased",
		"The node is retired in its turn, and VM %d gets a new disk from %s and a new first boot. Its data disks and CSI volumes are kept.", before.ID, spec.Template))
	if err := s.checkNotOnlyMember(ctx, spec, reach); err != nil {
		return err
	}
	if spec.Role == ControlPlane && !unknown["etcd"] {
		reach.Cluster.WarnIfCannotLeaveEtcd(ctx, before.kubernetes(""), true)
	}
	m, err := s.find(ctx, before.Identity)
	if err == nil {
		_, err = s.rebuildSurvey(ctx, spec, m, s.withPlannedTemplate(spec, unknown))
	}
	// A template that was deleted since is trouble in the world, and must not block the plan.
	if errors.Is(err, ErrOutOfReach) || before.Spec.Template == spec.Template && errors.Is(err, errNoTemplate) {
		return warnInstead(ctx, err)
	}
	return err
}

func (s *Service) checkNotOnlyMember(ctx context.Context, spec Spec, reach Reach) error {
	if spec.Role != ControlPlane || reach.Cluster.Etcd.External {
		return nil
	}
	count, err := s.cluster(spec, reach).CountControlPlanes(ctx)
	if err == nil && count == 1 {
		return quorum.OnlyMember(spec.Name)
	}
	return nil // If they cannot be counted now, the apply still checks.
}

// WarnOfPending is for every plan, until the VM has really restarted.
func (n *Node) WarnOfPending(ctx context.Context) {
	if pending := n.awaitingRestart(); len(pending) > 0 {
		problem.Warn(ctx, problem.At("pending_changes", n.Spec.Name+" waits for a restart",
			"Not yet in effect: %s. Set rollout.reboot = true, or drain the node and run `qm reboot %d` on %s. A reboot inside the guest does not count.",
			strings.Join(pending, ", "), n.ID, n.Host))
	}
}

// WarnOfRemoval says in the plan what destroying the node takes with it.
func (n *Node) WarnOfRemoval(ctx context.Context, reach Reach) {
	if name := n.Spec.KubernetesName(); reach.Cluster.Client != nil || reach.KubernetesErr != nil {
		problem.Warn(ctx, problem.New("Node "+name+" will be drained and deleted",
			"Its pods are evicted, within their disruption budgets unless a teardown is declared, and VM %d is destroyed. Its CSI volumes are kept.", n.ID))
	} else {
		problem.Warn(ctx, problem.New("Node "+name+" will go without a drain",
			"VM %d is destroyed. It has no Kubernetes access, so unless a cleanup resource retires it, its pods stop unannounced and its Node stays.", n.ID))
	}
	if valueOr(n.Spec.Protection, false) {
		problem.Warn(ctx, problem.At("protection", n.Spec.Name+" is protected", "The apply will refuse to destroy it. Apply protection = false first."))
	}
	if n.Spec.Role == ControlPlane {
		reach.Cluster.WarnIfCannotLeaveEtcd(ctx, n.kubernetes(""), false)
	}
	if names := slices.Sorted(maps.Keys(n.Spec.DataDisks)); len(names) > 0 {
		problem.Warn(ctx, problem.New("The data disks of "+n.Spec.Name+" will be erased",
			"They go with VM %d: %s. Volumes of the CSI driver are not touched.", n.ID, strings.Join(names, ", ")))
	}
}
