package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/deadline"
	"terraform-provider-pve/internal/poll"
	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/rollout"
)

// apiServer stands for the control planes of a cluster that has none here.
const apiServer = "The API server"

// kubeletVersion is empty unless the Node is Ready, since an old report may be of another disk.
func kubeletVersion(nodes []corev1.Node, is func(*corev1.Node) bool) string {
	for i := range nodes {
		if is(&nodes[i]) && rollout.IsReady(&nodes[i]) {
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
	if n.Record.sameVersion(spec) || n.midRoll() || !sameVersion(s.runningVersion(ctx, n, reach), spec.Bootstrap.Version) {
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

// CheckNewVersion checks at plan that a new node could work with its cluster's control planes.
func (s *Service) CheckNewVersion(ctx context.Context, spec Spec, unknown Unknown, reach Reach) error {
	if unknown["cluster"] || unknown["role"] {
		return nil
	}
	s.lineup(spec.Cluster).plan(spec, spec.Bootstrap.Version)
	return s.checkPlannedFit(ctx, spec, reach)
}

// checkPlannedFit counts what this plan does to the control planes, and gives those that are
// planned at the same time a moment to arrive.
func (s *Service) checkPlannedFit(ctx context.Context, spec Spec, reach Reach) error {
	if spec.Bootstrap.Version == "" {
		return nil
	}
	listing, err := s.listing(ctx)
	if err != nil {
		return err
	}
	residents, err := s.census(ctx, listing)
	if err != nil {
		return err
	}
	var marks []mark
	for _, r := range residents {
		if r.mark != nil && r.mark.Cluster == spec.Cluster && r.mark.Role == ControlPlane {
			marks = append(marks, *r.mark)
		}
	}
	line, since := s.lineup(spec.Cluster), time.Now()
	now, err := controlPlaneVersions(spec, marks, func() []corev1.Node { return s.knownNodes(ctx, reach) })
	if err != nil {
		return err
	}
	if spec.Role == ControlPlane {
		return checkFit(spec, withServer(ctx, spec, now, reach))
	}
	return poll.Until(ctx, func(ctx context.Context) (bool, error) {
		planned, then := line.plannedVersions(), maps.Clone(now)
		maps.Copy(then, planned)
		err := checkFit(spec, withServer(ctx, spec, then, reach))
		if err != nil && checkFit(spec, planned) == nil && time.Since(since) < arrival {
			return false, nil
		}
		return true, err
	})
}

// awaitVersionFit is the same check at apply. A worker waits for the control planes that are in hand.
func (s *Service) awaitVersionFit(ctx context.Context, spec Spec, reach Reach) error {
	if spec.Bootstrap.Version == "" {
		return nil
	}
	defer deadline.Pause(ctx)()
	line, since := s.lineup(spec.Cluster), time.Now()
	return poll.Until(ctx, func(ctx context.Context) (bool, error) {
		busy := line.hasCall(func(string, bool) bool { return true }) || line.mayArrive(since)
		members, _, err := s.controlPlanes(ctx, spec.Cluster, 0)
		if err != nil {
			return false, err
		}
		marks := make([]mark, len(members))
		for i, member := range members {
			marks[i] = member.mark
		}
		now, err := controlPlaneVersions(spec, marks, func() []corev1.Node {
			nodes, _ := reach.Cluster.Glance(ctx)
			return nodes
		})
		if err != nil {
			return false, err
		}
		if err = checkFit(spec, withServer(ctx, spec, now, reach)); err != nil && spec.Role == Worker && busy {
			return false, nil
		}
		return true, err
	})
}

// controlPlaneVersions says what those that have joined run: by their kubelets, else by their marks.
func controlPlaneVersions(spec Spec, marks []mark, list func() []corev1.Node) (map[string]string, error) {
	versions := map[string]string{}
	marks = slices.DeleteFunc(marks, func(mk mark) bool { return mk.Part != "" })
	if len(marks) == 0 {
		return versions, nil
	}
	nodes := list()
	for _, mk := range marks {
		if err := otherDistribution(spec, mk.Name, mk.Distribution); err != nil {
			return nil, err
		}
		named := func(n *corev1.Node) bool { return n.Name == mk.kubernetesName() }
		versions[mk.Name] = cmp.Or(kubeletVersion(nodes, named), mk.Version)
	}
	return versions, nil
}

// withServer asks the API server where the control planes are all elsewhere. One answer comes from
// one of them, so it says less than ours do.
func withServer(ctx context.Context, spec Spec, versions map[string]string, reach Reach) map[string]string {
	if len(versions) > 0 || spec.Role == ControlPlane && !spec.Bootstrap.JoinOnly {
		return versions
	}
	return map[string]string{apiServer: reach.Cluster.ServerVersion(ctx)}
}
