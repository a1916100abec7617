package snapshot

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/pve/mark"
)

// NoKubernetesError is the refusal to drain without a way to the cluster.
func NoKubernetesError() error {
	return problem.At("drain", "The nodes cannot be drained without Kubernetes access",
		"Set kubernetes on this resource or on the provider, or set PVE_KUBECONFIG to a kubeconfig's path. Or remove drain.")
}

// drain empties the nodes one after another, each in its turn.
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
		facts := m.Facts()
		at := slices.IndexFunc(registered, func(p health.Peer) bool { return p.IsMachine(facts.Node) })
		if at < 0 {
			return problem.At("drain", m.String()+" has no Node to drain",
				"No Node at %s has its UUID, %s. Check that kubernetes names its cluster, or remove drain.", s.Access.Cluster.Client.Server(), facts.Node.UUID)
		}
		facts.Node.Name = registered[at].Name
		rolls[i] = rollout.Roll{Node: facts.Node, ControlPlane: facts.ControlPlane || registered[at].ControlPlane, MaxUnavailable: len(members)}
	}
	for i, m := range members {
		c := s.Access.Cluster
		c.Queue = s.Queues.For(cmp.Or(m.Facts().Cluster, c.Client.Server()))
		if m.cordoned, err = m.Peers(c).DrainForSnapshot(ctx, rolls[i], m.Machine, m.name); err != nil {
			return err
		}
		m.drained = true
	}
	return nil
}

// uncordon fails where the cluster answers, so that the next apply tries again. Otherwise it only
// warns: a cluster that is gone must not keep its snapshots alive.
func (s Service) uncordon(ctx context.Context, members []*member) error {
	if len(members) == 0 {
		return nil
	}
	registered, answered := s.registered(context.WithoutCancel(ctx))
	return each(members, func(m *member) error {
		subject := m.Facts().Node
		if at := slices.IndexFunc(registered, func(p health.Peer) bool { return p.IsMachine(subject) }); at >= 0 {
			subject.Name = registered[at].Name
		}
		if s.Access.Cluster.Client == nil {
			problem.Warn(ctx, problem.At("kubernetes", "Node "+subject.Name+" may still be cordoned",
				"There is no Kubernetes access. Run `kubectl uncordon %s`.", subject.Name))
			return nil
		}
		err := s.Access.Cluster.UncordonAfterSnapshot(ctx, subject, m.name, m.cordoned)
		if err != nil && answered && !drain.RemovalForced(m.name) {
			return problem.New("Node "+subject.Name+" may still be cordoned",
				"Uncordoning it failed: %w\n\nApply again. To leave it cordoned, run with %s=%s.", err, drain.ForceRemovalVariable, m.name)
		} else if err != nil {
			problem.Warn(ctx, problem.New("Node "+subject.Name+" may still be cordoned",
				"Uncordoning it failed: %w\n\nIf the node is to stay, run `kubectl uncordon %s`.", err, subject.Name))
		}
		return nil
	})
}

// SetDrained drains or uncordons the nodes of a set that exists.
func (s Service) SetDrained(ctx context.Context, set Set, open bool) error {
	members := where(s.read(ctx, set.Name, set.IDs(), set.UUIDs), func(m *member) bool { return !m.gone() })
	err := each(members, (*member).readError)
	if err != nil {
		return err
	}
	if open {
		err = s.drain(ctx, members)
	} else {
		noteCordons(members, set.ID)
	}
	if !open || err != nil {
		if failed := s.uncordon(ctx, members); failed != nil {
			return errors.Join(err, failed)
		}
	}
	return errors.Join(err, each(where(members, func(m *member) bool { return m.inSet(set.ID) }), func(m *member) error {
		return m.editSnapshotMark(ctx, set.ID, func(mk *mark.Snapshot) { mk.Cordoned = open && err == nil && m.cordoned })
	}))
}

func noteCordons(members []*member, set string) {
	for _, m := range members {
		m.cordoned = m.inSet(set) && m.mark.Cordoned
	}
}
