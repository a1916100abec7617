package skew

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/mark"
)

// kubeletVersion is empty unless the Node is up, since an old report may be of another disk.
func kubeletVersion(nodes []corev1.Node, is func(*corev1.Node) bool) string {
	for i := range nodes {
		if is(&nodes[i]) && kubenode.IsUp(&nodes[i]) {
			return nodes[i].Status.NodeInfo.KubeletVersion
		}
	}
	return ""
}

// RunningVersion is empty for a node whose rebuild has not been seen to work, so that it can be reverted.
func (s *Checker) RunningVersion(ctx context.Context, n *state.Node, reach members.Access) string {
	reported := kubeletVersion(s.members.KnownNodes(ctx, reach), n.InKubernetes("").Is)
	if n.MidRoll() {
		return reported
	}
	return cmp.Or(reported, n.Record.Version)
}

// CheckUpgrade checks an edit, or a new disk, against what the node itself runs.
func (s *Checker) CheckUpgrade(ctx context.Context, before state.Node, n *state.Node, rebuilds bool, reach members.Access) error {
	if err := otherDistribution(n.Spec, n.Spec.Name, before.Spec.Bootstrap.Distribution); err != nil {
		return err
	}
	edited := n.Spec.Bootstrap.Version != before.Spec.Bootstrap.Version && !n.Record.SameVersion(n.Spec)
	if n.Spec.Bootstrap.Version == "" || !edited && !rebuilds {
		return nil
	}
	return checkStep(n.Spec, s.RunningVersion(ctx, n, reach))
}

func (s *Checker) PlanUpdate(ctx context.Context, before state.Node, n *state.Node, unknown spec.Unknown, rebuilds bool, reach members.Access) error {
	switch planned := s.versions(n.Spec.Cluster); {
	case n.Spec.Role != mark.ControlPlane:
	case rebuilds || unknown["bootstrap"] || unknown["rollout"]:
		planned.plan(n.Spec, n.Spec.Bootstrap.Version)
	case n.Spec.Bootstrap.Version != "":
		planned.plan(n.Spec, s.RunningVersion(ctx, n, reach))
	}
	if err := s.CheckUpgrade(ctx, before, n, rebuilds, reach); err != nil || !rebuilds {
		return err
	}
	return s.checkPlannedFit(ctx, n.Spec, reach)
}
