package snapshot

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
)

// NoKubernetesError is the error for a drain without Kubernetes access.
func NoKubernetesError() error {
	return problem.At("drain", "The nodes cannot be drained without Kubernetes access",
		"Set kubernetes on this resource or on the provider, or set PVE_KUBECONFIG to a kubeconfig's path. Or remove drain.")
}

// drain drains the nodes one after another, each through the gate.
func (s Service) drain(ctx context.Context, members []*member) error {
	if s.Access.Cluster.Client == nil {
		return cmp.Or(s.Access.KubernetesErr, NoKubernetesError())
	}
	registered, err := s.Access.Cluster.Registered(ctx)
	if err != nil {
		return err
	}
	rolls := make([]rollout.Roll, len(members))
	for i, m := range members {
		node := m.identity()
		at := slices.IndexFunc(registered, func(p health.Peer) bool { return p.IsMachine(node) })
		if at < 0 {
			return problem.At("drain", m.String()+" has no Node to drain",
				"No Node at %s has its UUID, %s. Check that kubernetes names its cluster, or remove drain.", s.Access.Cluster.Client.Server(), node.UUID)
		}
		node.Name = registered[at].Name
		rolls[i] = rollout.Roll{Node: node, ControlPlane: m.MarkOrZero().Role == mark.ControlPlane || registered[at].ControlPlane, MaxUnavailable: len(members)}
	}
	for i, m := range members {
		if m.cordoned, err = s.clusterOf(m).DrainForSnapshot(ctx, rolls[i], m.Machine, m.name); err != nil {
			return err
		}
		m.drained = true
	}
	return nil
}

// clusterOf returns the cluster through whose gate a VM is drained.
func (s Service) clusterOf(m *member) rollout.Cluster {
	c, mk := s.Access.Cluster, m.MarkOrZero()
	c.Queue = s.Queues.For(cmp.Or(mk.Cluster, c.Client.Server()))
	if m.Mark == nil {
		return c
	}
	node := spec.Node{Name: mk.Name, Settings: spec.Settings{Cluster: mk.Cluster, ClusterID: mk.ClusterID, Role: mk.Role}}
	return s.Nodes.ClusterView(node, members.Access{Cluster: c})
}

// uncordon fails if the cluster answers, so that the next apply tries again. Otherwise it only warns, since a
// cluster that is gone must not keep its snapshots from being deleted.
func (s Service) uncordon(ctx context.Context, members []*member) error {
	if len(members) == 0 {
		return nil
	}
	registered, answered := s.registered(context.WithoutCancel(ctx))
	return each(members, func(m *member) error {
		node := m.identity()
		if at := slices.IndexFunc(registered, func(p health.Peer) bool { return p.IsMachine(node) }); at >= 0 {
			node.Name = registered[at].Name
		}
		summary := "Node " + node.Name + " may still be cordoned"
		if s.Access.Cluster.Client == nil {
			problem.Warn(ctx, problem.At("kubernetes", summary, "There is no Kubernetes access. Run `kubectl uncordon %s`.", node.Name))
			return nil
		}
		err := s.Access.Cluster.UncordonAfterSnapshot(ctx, node, m.name, m.cordoned)
		if err != nil && answered && !drain.RemovalForced(m.name) {
			return problem.New(summary, "Uncordoning it failed: %w\n\nApply again. To leave it cordoned, run with %s=%s.", err, drain.ForceRemovalVariable, m.name)
		} else if err != nil {
			problem.Warn(ctx, problem.New(summary, "Uncordoning it failed: %w\n\nIf the node is to stay, run `kubectl uncordon %s`.", err, node.Name))
		}
		return nil
	})
}

// SetDrained drains or uncordons the nodes of a set that exists.
func (s Service) SetDrained(ctx context.Context, set Set, drained bool) error {
	members := lists.Where(s.read(ctx, set.Name, set.IDs(), set.UUIDs), func(m *member) bool { return !m.gone() })
	err := each(members, (*member).readError)
	if err != nil {
		return err
	}
	if drained {
		err = s.drain(ctx, members)
	} else {
		noteCordons(members, set.ID)
	}
	if !drained || err != nil {
		if failed := s.uncordon(ctx, members); failed != nil {
			return errors.Join(err, failed)
		}
	}
	return errors.Join(err, each(lists.Where(members, func(m *member) bool { return m.inSet(set.ID) }), func(m *member) error {
		return m.editSnapshotMark(ctx, set.ID, func(mk *mark.Snapshot) { mk.Cordoned = drained && err == nil && m.cordoned })
	}))
}

func noteCordons(members []*member, set string) {
	for _, m := range members {
		m.cordoned = m.inSet(set) && m.snapshotMark.Cordoned
	}
}
