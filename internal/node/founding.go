package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// newClusterVariable names a cluster that is to be initialised, whatever is left of an earlier one.
const newClusterVariable = "PVE_NEW_CLUSTER"

// checkFounding refuses before there is a VM what the control plane's turn would refuse afterwards.
func (s *Service) checkFounding(ctx context.Context, spec Spec, reach Reach) error {
	if !spec.leads() || spec.Bootstrap.JoinOnly {
		return nil
	}
	others, residents, err := s.controlPlanes(ctx, spec.clusterRef(), 0)
	if err != nil || len(others) > 0 || len(s.survivors(spec, residents)) == 0 {
		return err
	}
	if nodes, _ := reach.Cluster.TryListNodes(ctx); hasLivingControlPlane(nodes, spec) {
		return nil
	}
	quiet, _ := problem.Collect(ctx) // Only the one that does initialise is to warn.
	_, err = s.mayFound(quiet, spec, residents)
	return err
}

func hasLivingControlPlane(nodes []corev1.Node, spec Spec) bool {
	return slices.ContainsFunc(nodes, func(n corev1.Node) bool {
		return kubenode.IsControlPlane(&n) && kubenode.IsUp(&n) && n.Name != spec.KubernetesName()
	})
}

// mayFound is for a cluster that shows no control plane. It says no without an error when a VM has
// moved while it was read, and the caller has to look again.
func (s *Service) mayFound(ctx context.Context, spec Spec, residents []resident) (bool, error) {
	survivors := strings.Join(s.survivors(spec, residents), ", ")
	if os.Getenv(newClusterVariable) == spec.Cluster {
		if survivors != "" {
			problem.Warn(ctx, problem.At("bootstrap", spec.Name+" starts a new, empty cluster",
				"%s has no other control plane, but has workers: %s. Any that had joined an earlier cluster will not join this one. Replace them with -replace.", spec.Cluster, survivors))
		}
		return true, nil
	}
	var unread []string
	for _, r := range residents {
		if !r.unread {
			continue
		}
		switch _, err := s.find(ctx, Identity{ID: r.id}); {
		case err == nil:
			return false, nil
		case !errors.Is(err, ErrGone):
			unread = append(unread, fmt.Sprintf("%d on %s", r.id, r.host))
		}
	}
	switch {
	case len(unread) > 0:
		return false, problem.At("bootstrap", "Cluster "+spec.Cluster+" may exist already",
			"%s would initialise it, but these VMs cannot be read, and one may be its control plane: %s. Bring their host back and apply again. "+
				"If none of them is, run again with %s=%s.", spec.Name, strings.Join(unread, ", "), newClusterVariable, spec.Cluster)
	case survivors != "":
		return false, problem.At("bootstrap", spec.Name+" would start a new, empty cluster",
			"%s has no control plane left, but still has workers: %s. Nothing was started. To keep the cluster's data, restore a control plane's VM from a backup and import it. "+
				"To start afresh, run again with %s=%[1]s, and then replace the workers with -replace.", spec.Cluster, survivors, newClusterVariable)
	}
	return true, nil
}

// survivors names the workers that may have been in an earlier cluster of this name.
func (s *Service) survivors(spec Spec, residents []resident) (names []string) {
	if s.lineup(spec.Cluster).startsOver.Load() {
		return nil
	}
	for _, r := range residents {
		if spec.clusterRef().counts(r.mark) && r.mark.Role == Worker && r.mark.joined() && !s.ledger.holds(r.id) {
			names = append(names, r.mark.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}
