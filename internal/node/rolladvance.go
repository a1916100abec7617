package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/rollout"
)

// advanceRoll takes a roll as far as it can go now, and returns what the node still lacks. It ends
// the roll when that is nothing.
func (s *Service) advanceRoll(ctx context.Context, m *Machine, c rollout.Cluster, subject rollout.Roll, watch *bootstrapWatch) (why string, err error) {
	if err := m.reload(ctx); err != nil {
		return "", err
	}
	left, err := m.hasLeft(ctx, subject)
	if err != nil {
		return "", err
	}
	if left {
		if why, err = s.bringUp(ctx, m, subject); why != "" || err != nil {
			return why, err
		}
		if c.Client == nil && m.config.Next.AgentEnabled() && !m.agentAnswers(ctx) {
			return "its guest agent did not answer", nil
		}
		if why, err = c.WhyNotBack(ctx, subject, m.roll().Departure); why != "" || err != nil {
			return why, err
		}
		if ended, err := watch.ended(ctx); errors.Is(err, errBootstrapFailed) {
			return errBootstrapFailed.Error(), nil // The node's own call reports it.
		} else if !ended {
			return "its bootstrap had not ended", err
		}
	}
	return "", s.finishRoll(ctx, m, c, subject)
}

// hasLeft tells whether the roll has taken the node down. If not it is called off, since only a
// turn at the gate may take down a node that runs.
func (m *Machine) hasLeft(ctx context.Context, subject rollout.Roll) (bool, error) {
	r := m.roll()
	if !r.Down || r.Kind == rebuild && subject.ControlPlane { // That one may have left etcd.
		return r.Down, nil
	}
	power, err := m.power(ctx)
	if err == nil && r.sameRun(m, power) {
		if err = m.touchRoll(ctx); err == nil {
			power, err = m.power(ctx)
		}
	}
	return !r.sameRun(m, power) || power.HA == proxmox.VMHAStopping, err
}

// touchRoll begins the mark's wait anew. Being a write, it also waits out a shutdown or a swap
// that a killed run left running, since those hold the VM's lock.
func (m *Machine) touchRoll(ctx context.Context) error {
	return m.remark(ctx, func(mk *mark) { mk.Roll.Since = max(time.Now().Unix(), mk.Roll.Since+1) })
}

// bringUp starts the VM. A rebuild that was cut off before its new disk was in place goes back to
// the old one, which a control plane that has left etcd cannot.
func (s *Service) bringUp(ctx context.Context, m *Machine, subject rollout.Roll) (why string, err error) {
	power, err := m.power(ctx)
	if err != nil {
		return "", err
	}
	if m.roll().Kind == rebuild && !m.swapped() && subject.ControlPlane {
		return "it had not got its new disk", nil
	}
	if power.HA == proxmox.VMHAStopping {
		return "HA was still stopping it", nil
	}
	if power.Running {
		return "", nil
	}
	if err := m.touchRoll(ctx); err != nil {
		return "", err
	}
	if err := s.settleSwap(ctx, m); err != nil {
		return "", err
	}
	tflog.Info(ctx, "Starting the VM", map[string]any{"vm_id": m.at.ID})
	if err := m.start(ctx); err != nil {
		return "", fmt.Errorf("starting VM %d: %w", m.at.ID, err)
	}
	return "", nil
}

// settleSwap frees the disks that a rebuild has replaced, and grows the new one.
func (s *Service) settleSwap(ctx context.Context, m *Machine) error {
	r := m.roll()
	if r.Swapped || !m.swapped() {
		return nil
	}
	if err := insist(ctx, func() error { return m.freeUnused(ctx, r.old()) }); err != nil {
		if ctx.Err() != nil || errors.Is(err, ErrGone) {
			return err
		}
		// A snapshot may hold on to it, which is no reason to keep the node down.
		problem.Warn(ctx, problem.New(fmt.Sprintf("The old disk of VM %d could not be freed", m.at.ID), "It stays as an unused disk: %w", err))
	}
	if err := m.sizeBootDisk(ctx, r.DiskMiB); err != nil {
		return err
	}
	if err := s.clearScaffolding(ctx, m); err != nil {
		return err
	}
	return m.remark(ctx, func(mk *mark) {
		mk.Built, mk.Roll.Swapped, mk.Roll.Old, mk.Roll.Donor = r.Target, true, "", false
		mk.Uploads = m.uploadsLeft()
	})
}

// finishRoll puts the node back in service and takes the roll off its mark.
func (s *Service) finishRoll(ctx context.Context, m *Machine, c rollout.Cluster, subject rollout.Roll) error {
	if err := c.RestoreCordon(ctx, subject.Node, m.roll().Departure); err != nil {
		return err
	}
	if err := m.reload(ctx); err != nil || m.roll().Kind == "" {
		return err
	}
	if err := s.settleSwap(ctx, m); err != nil {
		return err
	}
	if err := s.clearScaffolding(ctx, m); err != nil {
		return err
	}
	stillDue, err := m.currentGrowth(ctx)
	if err != nil {
		return err
	}
	return m.remark(ctx, func(mk *mark) {
		if mk.Growth = stillDue; mk.Roll.Swapped {
			mk.Version, mk.Part = mk.Roll.Version, ""
		}
		mk.Roll, mk.Uploads = rollMark{}, m.uploadsLeft()
	})
}

func (s *Service) clearScaffolding(ctx context.Context, m *Machine) error {
	m.eraseUploads(ctx)
	if !m.roll().Donor {
		return nil
	}
	return s.dropDonors(ctx, m.mark.Cluster, m.mark.Name)
}
