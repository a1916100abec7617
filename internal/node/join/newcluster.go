package join

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// newClusterVariable names a cluster that is to be initialised, whatever is left of an earlier one.
const newClusterVariable = "PVE_NEW_CLUSTER"

// CheckNewCluster refuses, before a VM is cloned, the new cluster that Acquire would refuse afterwards.
func (s *Service) CheckNewCluster(ctx context.Context, desired spec.Node, access members.Access) error {
	if !desired.StartsInOrder() || desired.Bootstrap.JoinOnly {
		return nil
	}
	others, guests, err := s.ControlPlanes(ctx, desired.ClusterRef(), 0)
	if err != nil || len(others) > 0 || len(s.earlierWorkers(desired, guests)) == 0 {
		return err
	}
	if nodes, _ := access.Cluster.TryListNodes(ctx); hasLivingControlPlane(nodes, desired) {
		return nil
	}
	quiet, _ := problem.Collect(ctx) // Only the one that does initialise is to warn.
	_, err = s.mayStartNewCluster(quiet, desired, guests)
	return err
}

func hasLivingControlPlane(nodes []corev1.Node, desired spec.Node) bool {
	return slices.ContainsFunc(nodes, func(n corev1.Node) bool {
		return kubenode.IsControlPlane(&n) && kubenode.IsUp(&n) && n.Name != desired.KubernetesName()
	})
}

// mayStartNewCluster tells whether a cluster that shows no control plane may be initialised. It returns false
// without an error if a VM moved while it was read, and the caller has to look again.
func (s *Service) mayStartNewCluster(ctx context.Context, desired spec.Node, guests []inventory.Guest) (bool, error) {
	survivors := strings.Join(s.earlierWorkers(desired, guests), ", ")
	if os.Getenv(newClusterVariable) == desired.Cluster {
		if survivors != "" {
			problem.Warn(ctx, problem.At("bootstrap", desired.Name+" starts a new, empty cluster",
				"%s has no other control plane, but has workers: %s. Any that had joined an earlier cluster will not join this one. Replace them with -replace.", desired.Cluster, survivors))
		}
		return true, nil
	}
	var unreadable []string
	for _, guest := range guests {
		if !guest.Unreadable {
			continue
		}
		switch _, err := vm.Find(ctx, s.inventory, vm.Identity{ID: guest.ID}); {
		case err == nil:
			return false, nil
		case !errors.Is(err, vm.ErrGone):
			unreadable = append(unreadable, fmt.Sprintf("%d on %s", guest.ID, guest.Host))
		}
	}
	switch {
	case len(unreadable) > 0:
		return false, problem.At("bootstrap", "Cluster "+desired.Cluster+" may exist already",
			"%s would initialise it, but these VMs cannot be read, and one may be its control plane: %s. Bring their host back and apply again. "+
				"If none of them is, run again with %s=%s.", desired.Name, strings.Join(unreadable, ", "), newClusterVariable, desired.Cluster)
	case survivors != "":
		return false, problem.At("bootstrap", desired.Name+" would start a new, empty cluster",
			"%s has no control plane left, but still has workers: %s. Nothing was started. To keep the cluster's data, restore a control plane's VM from a backup and import it. "+
				"To start afresh, run again with %s=%[1]s, and then replace the workers with -replace.", desired.Cluster, survivors, newClusterVariable)
	}
	return true, nil
}

// earlierWorkers names the workers that may have been in an earlier cluster of this name.
func (s *Service) earlierWorkers(desired spec.Node, guests []inventory.Guest) (names []string) {
	if s.order(desired.Cluster).startsOver.Load() {
		return nil
	}
	for _, guest := range guests {
		joinedWorker := desired.ClusterRef().Includes(guest.Mark) && guest.Mark.Role == mark.Worker && guest.Mark.Joined()
		if joinedWorker && !guest.Reserved {
			names = append(names, guest.Mark.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

// NeverInCluster tells that a control plane can be destroyed without a drain or a change to etcd: it had no seed,
// or is the only one of a cluster that did not come up. Waiting for its API server would block the next attempt.
func (s *Service) NeverInCluster(ctx context.Context, m *vm.Machine, removal rollout.Removal, access members.Access) bool {
	if m.Mark == nil || m.Mark.BootstrapRole == mark.Settled || m.Config.Next.Protected() {
		return false
	}
	if m.Mark.BootstrapRole == mark.NotSeeded {
		return true
	}
	if m.Mark.BootstrapRole != mark.Initialises || removal.Successor != "" {
		return false
	}
	if access.Cluster.HasNode(ctx, removal.Node) {
		if ended, _ := s.watcher.Watch(m, "").Ended(ctx); ended {
			return false
		}
	}
	others, _, err := s.ControlPlanes(ctx, m.Mark.ClusterRef(), m.At.ID)
	if err != nil || slices.ContainsFunc(others, func(other members.Member) bool { return other.Running || other.Mark.BootstrapRole == mark.Settled }) {
		return false
	}
	s.order(m.Mark.Cluster).startsOver.Store(true)
	return true
}

// ControlPlanes returns the current state of a cluster's control planes that have their seed, other than VM
// except. It also returns every guest, so that the caller can see those that could not be read.
func (s *Service) ControlPlanes(ctx context.Context, cluster mark.Cluster, except int) ([]members.Member, []inventory.Guest, error) {
	now := time.Now()
	_, guests, err := s.inventory.GuestsSince(ctx, now)
	if err != nil {
		return nil, nil, err
	}
	guests = s.inventory.Reserved.Overlay(guests)
	var found []members.Member
	for _, guest := range guests {
		if !inventory.BelongsToCreate(cluster, guest.Mark, guests) || guest.Mark.Role != mark.ControlPlane || guest.ID == except || guest.ID == 0 {
			continue
		}
		member := members.Member{ID: guest.ID, Host: guest.Host, Mark: *guest.Mark}
		if err := s.members.ReadMember(ctx, &member, now); err != nil {
			return nil, nil, err
		}
		cloning := member.Machine == nil && member.Mark.BootstrapRole == mark.NotSeeded && s.order(cluster.Name).hasCall(member.Name)
		if member.Mark.Cluster == cluster.Name && !member.NotSeeded() && !cloning {
			found = append(found, member)
		}
	}
	return found, guests, nil
}
