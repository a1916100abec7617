package node

import (
	"context"

	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// finishRoll puts the node back in service and takes the roll off its mark.
func (s *Service) finishRoll(ctx context.Context, m *vm.Machine, c rollout.Cluster, subject rollout.Roll) error {
	if err := c.RestoreCordon(ctx, subject.Node, m.Roll().Prior); err != nil {
		return err
	}
	if err := m.Reload(ctx); err != nil || m.Roll().Kind == "" {
		return err
	}
	if err := s.finishDiskSwap(ctx, m); err != nil {
		return err
	}
	if err := s.CleanUpRebuild(ctx, m); err != nil {
		return err
	}
	stillDue, err := currentGrowth(ctx, m)
	if err != nil {
		return err
	}
	return m.EditMark(ctx, func(mk *mark.Node) {
		if mk.Growth = stillDue; mk.Roll.Swapped {
			mk.Version, mk.BootstrapRole = mk.Roll.Version, ""
		}
		mk.Roll, mk.Uploads = mark.Roll{}, m.UploadsLeft()
	})
}

func (s *Service) CleanUpRebuild(ctx context.Context, m *vm.Machine) error {
	m.EraseUploads(ctx)
	if !m.Roll().Donor {
		return nil
	}
	return s.dropDonors(ctx, m.Mark.Cluster, m.Mark.Name)
}
