package node

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/proxmox"
	"terraform-provider-pve/internal/rollout"
)

// Delete retires the node, if it has a way to its cluster, and destroys its VM.
func (s *Service) Delete(ctx context.Context, n Node, region string, reach Reach) error {
	m, err := s.find(ctx, n.Identity)
	switch {
	case errors.Is(err, ErrGone) && reach.Kubernetes != nil:
		return rollout.Retire(ctx, reach.Kubernetes, n.kubernetes(region), reach.Drain, nil)
	case errors.Is(err, ErrGone):
		return nil
	case err != nil:
		return err
	case proxmox.Enabled(m.config.Next["protection"]):
		return problem.At("protection", n.Spec.Name+" is protected",
			"Nothing was drained or stopped. Apply protection = false first, or run on %s: qm set %d --protection 0", m.at.Host, m.at.ID)
	case reach.Kubernetes != nil:
		err = rollout.Retire(ctx, reach.Kubernetes, n.kubernetes(region), reach.Drain, m)
	default:
		err = m.PowerOff(ctx)
	}
	if err == nil {
		err = s.destroy(ctx, m, n.Spec)
	}
	if errors.Is(err, ErrGone) {
		return nil
	}
	return err
}

// destroy deletes a stopped VM. Proxmox spares the volumes that are named for another id.
func (s *Service) destroy(ctx context.Context, m *Machine, spec Spec) error {
	if err := m.reload(ctx); err != nil {
		return err
	}
	// First, because only the VM says that it has any.
	s.removeSnippets(ctx, m, spec)
	if err := m.try(ctx, func() error { return s.api.Destroy(ctx, m.at) }); err != nil && !errors.Is(err, ErrGone) {
		return fmt.Errorf("destroying VM %d: %w", m.at.ID, err)
	}
	// Its memory and its name are free for a create later in this run.
	s.configs.forget(m.at.ID)
	s.listings.forget(struct{}{})
	return nil
}
