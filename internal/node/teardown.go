package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// DeclareTeardown notes on those of a cluster's VMs that it is going. Proxmox keeps the note when the
// API server is gone and the run has been interrupted. A mark that cannot be written gets a warning.
func (s *Service) DeclareTeardown(ctx context.Context, vms []Member) {
	residents := make([]resident, len(vms))
	for i := range vms {
		residents[i] = resident{id: vms[i].ID, mark: &vms[i].mark}
	}
	_ = s.remarkEach(ctx, residents, func(*mark) bool { return true }, func(m *mark) { m.Teardown = true })
}

// EndTeardown takes the note from a cluster's VMs. One that stayed would let a node of a living
// cluster go without regard to budgets, so a failure is an error.
func (s *Service) EndTeardown(ctx context.Context, cluster ClusterRef) error {
	residents, err := s.currentResidents(ctx)
	if err != nil {
		return err
	}
	return s.remarkEach(ctx, residents, cluster.counts, func(m *mark) { m.Teardown = false })
}

// OwnedVMs returns the VMs that a cluster's teardown may mark.
func (s *Service) OwnedVMs(ctx context.Context, cluster ClusterRef) ([]Member, error) {
	members, _, err := s.MembersOf(ctx, cluster)
	return slices.DeleteFunc(members, func(m Member) bool { return !cluster.owns(&m.mark) }), err
}

// TornDown tells whether the VM's mark has the note.
func (m Member) TornDown() bool { return m.mark.Teardown }

// Node is the member as its cluster knows it.
func (m Member) Node() kubenode.Identity {
	return kubenode.Identity{Name: m.mark.kubernetesName(), UUID: m.UUID}
}

// noteHeadless leaves proof, for the nodes that outlive them, that the control planes were ours.
func (s *Service) noteHeadless(ctx context.Context, cluster ClusterRef) {
	if residents, err := s.currentResidents(ctx); err == nil {
		_ = s.remarkEach(ctx, residents, cluster.owns, func(m *mark) { m.Headless = true })
	}
}

// endHeadless is for a cluster that gets a control plane again.
func (s *Service) endHeadless(ctx context.Context, cluster ClusterRef, residents []resident) {
	_ = s.remarkEach(ctx, residents, cluster.counts, func(m *mark) { m.Headless = false })
}

// remarkEach changes the chosen marks. One that cannot be written now must not stop the rest. It
// warns of each, and returns the first failure on a host that is up.
func (s *Service) remarkEach(ctx context.Context, residents []resident, chosen func(*mark) bool, change func(*mark)) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, r := range residents {
		if !chosen(r.mark) {
			continue
		}
		changed := *r.mark
		if change(&changed); changed == *r.mark {
			continue
		}
		group.Go(func() error {
			brief, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			m, err := s.find(brief, Identity{ID: r.id, Claim: r.mark.Claim})
			if err == nil {
				// Nothing comes back to a teardown's mark, so a refusal gets a second try.
				if err = m.remark(brief, change); err != nil && m.reload(brief) == nil {
					err = m.remark(brief, change)
				}
			}
			if ignoreGone(err) != nil {
				problem.Warn(ctx, problem.New("The mark of "+r.mark.Name+" could not be changed", "It does not tell whether its cluster is being torn down: %w", err))
			}
			if errors.Is(err, ErrOutOfReach) {
				return nil
			}
			return ignoreGone(err)
		})
	}
	return group.Wait()
}

// NodeNames are those of the members' Nodes.
func NodeNames(members []Member) []string {
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = member.Node().Name
	}
	return names
}
