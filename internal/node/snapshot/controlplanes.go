package snapshot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/pve/mark"
)

// checkAllControlPlanes refuses some but not all of a cluster's control planes, and returns the members that
// are control planes. The marks know our VMs, and Kubernetes, if it answers, knows any others.
func (s Service) checkAllControlPlanes(ctx context.Context, members []*member) (controlPlanes []int, err error) {
	missing, clusters := map[string]string{}, map[mark.Cluster]bool{}
	for _, m := range members {
		if mk := m.MarkOrZero(); mk.Role == mark.ControlPlane {
			controlPlanes, clusters[mk.ClusterRef()] = append(controlPlanes, m.id), true
		}
	}
	registered, answered := s.registered(ctx)
	if slices.ContainsFunc(registered, func(p health.Peer) bool { return p.ControlPlane && memberOf(members, p) != nil }) {
		for _, p := range registered {
			if m := memberOf(members, p); p.ControlPlane && m == nil {
				missing[p.Name] = "Node " + p.Name
			} else if p.ControlPlane {
				controlPlanes = append(controlPlanes, m.id)
			}
		}
	}
	for cluster := range clusters {
		peers, unreadable, err := s.Nodes.Members.List(ctx, cluster)
		if err != nil {
			return nil, err
		}
		for _, p := range peers {
			if p.Role == mark.ControlPlane && !slices.Contains(controlPlanes, p.ID) {
				missing[p.Name] = fmt.Sprintf("VM %d (%s)", p.ID, p.Name)
			}
		}
		for _, guest := range unreadable {
			// Proxmox forgets the names of a dead host's VMs after five minutes.
			if !answered && (guest.Name == "" || strings.HasPrefix(guest.Name, cluster.Name)) {
				missing[fmt.Sprint(guest.ID)] = fmt.Sprintf("perhaps VM %d, whose host %s is down", guest.ID, guest.Host)
			}
		}
	}
	if len(missing) > 0 {
		return nil, problem.At("vm_ids", "The snapshot has some but not all of the control planes",
			"It lacks %s. An etcd member that goes back in time alone forgets writes that it has confirmed, and the others do not take it back.\n\n"+
				"A snapshot has to hold all of them or none. If those are to be removed, apply that first.", strings.Join(slices.Sorted(maps.Values(missing)), ", "))
	}
	return slices.Compact(slices.Sorted(slices.Values(controlPlanes))), nil
}

// registered returns the cluster's Nodes. A cluster that is down is no error, since that is when a rollback is wanted.
func (s Service) registered(ctx context.Context) (peers []health.Peer, answered bool) {
	if s.Access.Cluster.Client == nil {
		return nil, false
	}
	peers, err := s.Access.Cluster.Registered(ctx)
	return peers, err == nil
}

func memberOf(members []*member, p health.Peer) *member {
	if i := slices.IndexFunc(members, func(m *member) bool { return p.IsMachine(m.identity()) }); i >= 0 {
		return members[i]
	}
	return nil
}

// checkQuorum refuses a rollback of a set that has lost too many control planes, since etcd goes back to a time
// when they were members.
func checkQuorum(ctx context.Context, members []*member) error {
	then := members[0].snapshotMark.ControlPlanes
	lost := slices.DeleteFunc(slices.Clone(then), func(id int) bool { return slices.Contains(idsOf(members), id) })
	switch {
	case len(lost) == 0 || len(lost) == len(then):
	case 2*len(lost) >= len(then):
		return problem.At("rollback_count", "A rollback would leave etcd without a quorum",
			"The snapshot was taken with the control planes %s, and no longer has %s. Set rollback_count back, and restore a snapshot of etcd instead.", joinIDs(then), joinIDs(lost))
	default:
		problem.Warn(ctx, problem.At("rollback_count", "etcd will list members that are gone",
			"The snapshot no longer has the control planes %s. After the rollback, remove their members with `etcdctl member remove`.", joinIDs(lost)))
	}
	return nil
}
