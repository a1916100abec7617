package node

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/cluster/teardown"
)

// Intent is what the plan knew of a delete. The fields are those of rollout.Removal.
type Intent struct {
	Successor                    string
	BlocksCreates, Edit, Tainted bool
}

// Delete retires the node, as far as it has a way to its cluster, and destroys its VM.
func (s *Service) Delete(ctx context.Context, n Node, region string, reach Reach, intent Intent) error {
	removal := rollout.Removal{
		Node: n.kubernetes(region), ControlPlane: n.Spec.Role == ControlPlane,
		Successor: intent.Successor, MaxUnavailable: n.Spec.Rollout.MaxUnavailable,
		BlocksCreates: intent.BlocksCreates, Edit: intent.Edit, Tainted: intent.Tainted,
		BeforeControlPlaneEnds: func(ctx context.Context) { s.noteHeadless(ctx, n.Spec.clusterRef()) },
	}
	defer s.lineup(n.Spec.Cluster).attend(n.Spec, false)()
	if n.isUnseenClone() {
		return s.deleteUnseenClone(ctx, n)
	}
	m, err := s.Retiring(ctx, n.Identity, &removal)
	switch {
	case err != nil:
		return err
	case m != nil && (!intent.Edit || !n.Record.Registered) && s.neverInCluster(ctx, m, removal, reach):
		if err := m.PowerOff(ctx); err != nil {
			return ignoreGone(err)
		}
		return ignoreGone(s.destroy(ctx, m, n.Spec))
	case reach.KubernetesErr != nil && !removal.Teardown && !drain.RemovalForced(removal.Node.Name):
		return problem.At("kubernetes", n.Spec.Name+" cannot be drained",
			"%w\n\nA destroy uses the kubernetes attribute last applied. Put the file back, or apply a corrected one before removing the node. "+
				"To destroy the VM without a drain, run again with %s=%s.", reach.KubernetesErr, drain.ForceRemovalVariable, removal.Node.Name)
	case m != nil && m.config.Next.Protected():
		return problem.At("protection", n.Spec.Name+" is protected",
			"Nothing was drained or stopped. Apply protection = false first, or run on %s: qm set %d --protection 0", m.at.Host, m.at.ID)
	case m != nil:
		if err := m.CheckStoppable(ctx); err != nil {
			return err
		}
		removal.Destroy = func(ctx context.Context) error { return ignoreGone(s.destroy(ctx, m, n.Spec)) }
	}
	return s.retireFrom(ctx, n, s.cluster(n.Spec, reach), removal)
}

// Retiring finds the VM of a node that is to be retired, and completes the removal with what the
// VM knows. The machine is nil when it is gone, or given up with its host.
func (s *Service) Retiring(ctx context.Context, identity Identity, removal *rollout.Removal) (*Machine, error) {
	teardown.AwaitDeclaring()
	m, err := s.find(ctx, identity)
	down, _ := errors.AsType[*problem.Problem](err)
	switch {
	case errors.Is(err, ErrGone):
		// The id may be a stranger's by now.
		removal.Machine, removal.Node.ProviderID = rollout.GoneMachine{}, ""
		return nil, nil
	case errors.Is(err, ErrHostDown) && drain.RemovalForced(removal.Node.Name):
		removal.Machine = rollout.GoneMachine{}
		problem.Warn(ctx, problem.New(fmt.Sprintf("VM %d is left on its dead host", identity.ID),
			"Proxmox cannot destroy it there, so its configuration and any shared disks remain, unmanaged, and it may start with its host. "+
				"Move %d.conf from that host's folder in /etc/pve/nodes to a living host's, and destroy it there. "+
				"If the host returns first, run `qm stop %[1]d && qm destroy %[1]d` on it. "+
				"If it is under HA, run `ha-manager remove vm:%[1]d` now, or HA starts it elsewhere.", identity.ID))
		return nil, nil
	case errors.Is(err, ErrHostDown):
		return nil, problem.New(down.Summary, "%s If the host is dead for good, run with %s=%s.", down.Detail, drain.ForceRemovalVariable, removal.Node.Name)
	case err != nil:
		return nil, err
	}
	removal.Machine = mortal{m}
	if m.mark != nil {
		removal.Teardown, removal.ControlPlaneGone = m.mark.Teardown, m.mark.Headless
		removal.ControlPlane = removal.ControlPlane || m.mark.Role == ControlPlane
		if removal.Tainted && m.mark.joined() { // Its create succeeded, so the taint is the user's edit.
			removal.Edit, removal.Tainted = true, false
		}
	}
	return m, nil
}

// mortal is a VM that someone may delete while its node drains, which is as good as off.
type mortal struct{ *Machine }

func (m mortal) Running(ctx context.Context) (bool, error) {
	running, err := m.Machine.Running(ctx)
	return running, ignoreGone(err)
}

func (m mortal) PowerOff(ctx context.Context) error { return ignoreGone(m.Machine.PowerOff(ctx)) }

func ignoreGone(err error) error {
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
	if err := s.clearScaffolding(ctx, m); err != nil {
		return err
	}
	if err := m.checkNoUploadLeft(spec); err != nil {
		return err
	}
	s.removeSnippets(ctx, m, spec)
	if err := m.try(ctx, func() error { return s.api.Destroy(ctx, m.at) }); err != nil && !errors.Is(err, ErrGone) {
		return fmt.Errorf("destroying VM %d: %w", m.at.ID, err)
	}
	// Its memory and its name are free for a create later in this run.
	s.configs.forget(m.at.ID)
	s.listings.forget(struct{}{})
	return m.confirmGone(ctx)
}

// confirmGone keeps a VM that outlived its destroy from dropping out of state. Its id may be another's already.
func (m *Machine) confirmGone(ctx context.Context) error {
	api := m.service.api
	if taken, err := api.IDTaken(ctx, m.at.ID); err != nil || !taken {
		return err
	}
	listing, err := api.Listing(ctx)
	if err != nil {
		return err
	}
	guest, listed := listing.Guests[m.at.ID]
	if !listed {
		return nil
	}
	config, err := api.VMConfig(ctx, proxmox.VM{Host: guest.Host, ID: guest.ID})
	switch {
	case outOfSight(err):
		return nil
	case err == nil && config.Current.UUID() != "" && config.Current.UUID() == m.config.Current.UUID():
		return problem.New(fmt.Sprintf("VM %d is still there", guest.ID), "Proxmox reported it destroyed, but %s has it. Run again.", guest.Host)
	}
	return err
}
