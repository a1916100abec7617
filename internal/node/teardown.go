package node

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/problem"
)

// SetTeardown notes on a cluster's VMs that it is going, or no longer is, and returns their Nodes'
// names. Proxmox keeps the note when the API server is gone and the run has been interrupted.
func (s *Service) SetTeardown(ctx context.Context, cluster string, on bool) ([]string, error) {
	residents, err := s.currentResidents(ctx)
	// A mark that stayed would let a node of a living cluster go without regard to budgets.
	if failure := s.remarkEach(ctx, cluster, residents, func(m *mark) { m.Teardown = on }); err == nil && !on {
		err = failure
	}
	var names []string
	for _, r := range residents {
		if r.mark != nil && r.mark.Cluster == cluster {
			names = append(names, r.mark.kubernetesName())
		}
	}
	return names, err
}

// noteHeadless leaves proof, for the nodes that outlive them, that the control planes were ours.
func (s *Service) noteHeadless(ctx context.Context, cluster string) {
	if residents, err := s.currentResidents(ctx); err == nil {
		s.remarkAll(ctx, cluster, residents, func(m *mark) { m.Headless = true })
	}
}

// remarkAll is for marks that may stay as they are, with a warning.
func (s *Service) remarkAll(ctx context.Context, cluster string, residents []resident, change func(*mark)) {
	_ = s.remarkEach(ctx, cluster, residents, change)
}

// remarkEach changes the marks of a cluster's VMs. One that cannot be written now must not stop
// the rest. It warns of each, and returns the first failure on a host that is up.
func (s *Service) remarkEach(ctx context.Context, cluster string, residents []resident, change func(*mark)) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, r := range residents {
		if r.mark == nil || r.mark.Cluster != cluster {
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
