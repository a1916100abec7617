package node

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/version"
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

// knownNodes is the run's one list of a cluster's Nodes.
func (s *Service) knownNodes(ctx context.Context, reach Reach) []corev1.Node {
	if reach.Cluster.Client == nil {
		return nil
	}
	return s.kubernetesNodes(ctx, reach.Cluster.Client)
}

// runningVersion is empty for a node whose rebuild has not been seen to work, so that it can be reverted.
func (s *Service) runningVersion(ctx context.Context, n *Node, reach Reach) string {
	reported := kubeletVersion(s.knownNodes(ctx, reach), n.kubernetes("").Is)
	if n.midRoll() {
		return reported
	}
	return cmp.Or(reported, n.Record.Version)
}

// noteUpgradeInPlace takes a new version that the node runs already for what it was built from,
// with the user data that names it. A lone control plane, which cannot be rebuilt, takes its template too.
func (s *Service) noteUpgradeInPlace(ctx context.Context, n *Node, spec Spec, reach Reach) {
	if n.Record.sameVersion(spec) || n.midRoll() || !version.Same(s.runningVersion(ctx, n, reach), spec.Bootstrap.Version) {
		return
	}
	problem.Warn(ctx, problem.At(versionAttribute, spec.Name+" runs Kubernetes "+spec.Bootstrap.Version+" already",
		"It is taken as upgraded in place, and is not rebuilt for it. Other changes to its cloud_init in this apply reach it only with a later rebuild."))
	if spec.Template != n.Record.Template && s.checkNotOnlyMember(ctx, spec, reach) == nil {
		spec.Template = n.Record.Template
	}
	n.Record.rebase(spec, n.Record.TemplateID)
}

// checkVersionStep checks an edit, or a new disk, against what the node itself runs.
func (s *Service) checkVersionStep(ctx context.Context, before Node, n *Node, rebuilds bool, reach Reach) error {
	if err := otherDistribution(n.Spec, n.Spec.Name, before.Spec.Bootstrap.Distribution); err != nil {
		return err
	}
	edited := n.Spec.Bootstrap.Version != before.Spec.Bootstrap.Version && !n.Record.sameVersion(n.Spec)
	if n.Spec.Bootstrap.Version == "" || !edited && !rebuilds {
		return nil
	}
	return checkStep(n.Spec, s.runningVersion(ctx, n, reach))
}

func (s *Service) checkVersionChange(ctx context.Context, before Node, n *Node, unknown Unknown, change Change, reach Reach) error {
	switch line := s.lineup(n.Spec.Cluster); {
	case n.Spec.Role != ControlPlane:
	case change.Rebuild || unknown["bootstrap"] || unknown["rollout"]:
		line.plan(n.Spec, n.Spec.Bootstrap.Version)
	case n.Spec.Bootstrap.Version != "":
		line.plan(n.Spec, s.runningVersion(ctx, n, reach))
	}
	if err := s.checkVersionStep(ctx, before, n, change.Rebuild, reach); err != nil || !change.Rebuild {
		return err
	}
	return s.checkPlannedFit(ctx, n.Spec, reach)
}
