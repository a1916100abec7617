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
)

// apiServer stands for the control planes of a cluster that has none here.
const apiServer = "The API server"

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
		if spec.clusterRef().counts(r.mark) && r.mark.Role == ControlPlane {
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
		members, _, err := s.controlPlanes(ctx, spec.clusterRef(), 0)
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
