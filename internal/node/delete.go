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
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// Intent is what the plan knew about why a node is deleted. Its first fields are those of rollout.Removal.
type Intent struct {
	Successor                    string
	BlocksCreates, Edit, Tainted bool
	// SuccessorTemplate and SuccessorClaims are what a replacement will need. The node is kept unless they are
	// available.
	SuccessorTemplate string
	SuccessorClaims   []spec.Claim
}

// Delete takes the node out of its cluster, if it has access to that, and destroys its VM.
func (s *Service) Delete(ctx context.Context, n state.Node, region string, access members.Access, intent Intent) error {
	itself := func(guest inventory.Guest) bool { return guest.ID == n.ID }
	if err := errors.Join(checkSuccessorTemplate(ctx, s.Inventory, n, intent.SuccessorTemplate), checkClaimsFree(ctx, s.Inventory, n.Spec, intent.SuccessorClaims, itself)); err != nil {
		return err
	}
	removal := rollout.Removal{
		Node: n.InKubernetes(region), ControlPlane: n.Spec.Role == mark.ControlPlane,
		Successor: intent.Successor, MaxUnavailable: n.Spec.Rollout.MaxUnavailable,
		BlocksCreates: intent.BlocksCreates, Edit: intent.Edit, Tainted: intent.Tainted,
		BeforeControlPlaneEnds: func(ctx context.Context) { s.Members.NoteControlPlaneGone(ctx, n.Spec.ClusterRef()) },
	}
	defer s.Joins.TrackCall(n.Spec, false)()
	if n.IsUnconfirmedClone() {
		return s.deleteUnconfirmedClone(ctx, n)
	}
	m, err := s.FindForRemoval(ctx, n.Identity, &removal)
	switch {
	case err != nil:
		return err
	case m != nil && (!intent.Edit || !n.Record.Registered) && s.Joins.NeverInCluster(ctx, m, removal, access):
		return s.stopAndDestroy(ctx, m, n.Spec)
	case access.KubernetesErr != nil && !removal.Teardown && !drain.RemovalForced(removal.Node.Name):
		return problem.At("kubernetes", n.Spec.Name+" cannot be drained",
			"%w\n\nA destroy uses the kubernetes attribute last applied. Put the file back, or apply a corrected one before removing the node. "+
				"To destroy the VM without a drain, run again with %s=%s.", access.KubernetesErr, drain.ForceRemovalVariable, removal.Node.Name)
	case m != nil && m.Config.Next.Protected():
		return problem.At("protection", n.Spec.Name+" is protected",
			"Nothing was drained or stopped. Apply protection = false first, or run on %s: qm set %d --protection 0", m.At.Host, m.At.ID)
	case m != nil:
		if err := m.CheckStoppable(ctx); err != nil {
			return err
		}
		removal.Destroy = func(ctx context.Context) error { return vm.IgnoreGone(s.destroy(ctx, m, n.Spec)) }
	}
	// If the kubeconfig reaches another cluster, go on only where no drain is needed, and send that cluster nothing.
	cluster := s.ClusterView(n.Spec, access)
	ownClusterErr := s.Members.CheckOwnCluster(ctx, n, &cluster)
	if cluster, err = cluster.DisconnectIfOtherCluster(ctx, ownClusterErr, removal); err != nil {
		return err
	}
	return cluster.Retire(ctx, removal)
}

// FindForRemoval finds the VM of a node that is to be removed, and fills in the removal from its mark. It returns
// no VM if that is gone, or if its host is down and the removal is forced.
func (s *Service) FindForRemoval(ctx context.Context, identity vm.Identity, removal *rollout.Removal) (*vm.Machine, error) {
	teardown.AwaitDeclaring()
	m, err := vm.Find(ctx, s.Inventory, identity)
	down, _ := errors.AsType[*problem.Problem](err)
	switch {
	case errors.Is(err, vm.ErrGone):
		// The id, and so the provider ID, may be another VM's by now.
		removal.Machine, removal.Node.ProviderID = rollout.GoneMachine{}, ""
		return nil, nil
	case errors.Is(err, vm.ErrHostDown) && drain.RemovalForced(removal.Node.Name):
		removal.Machine = rollout.GoneMachine{}
		problem.Warn(ctx, problem.New(fmt.Sprintf("VM %d is left on its dead host", identity.ID),
			"Proxmox cannot destroy it there, so its configuration and any shared disks remain, unmanaged, and it may start with its host. "+
				"Move %d.conf from that host's folder in /etc/pve/nodes to a living host's, and destroy it there. "+
				"If the host returns first, run `qm stop %[1]d && qm destroy %[1]d` on it. "+
				"If it is under HA, run `ha-manager remove vm:%[1]d` now, or HA starts it elsewhere.", identity.ID))
		return nil, nil
	case errors.Is(err, vm.ErrHostDown):
		return nil, problem.New(down.Summary, "%s If the host is dead for good, run with %s=%s.", down.Detail, drain.ForceRemovalVariable, removal.Node.Name)
	case err != nil:
		return nil, err
	}
	removal.Machine = deletableVM{m}
	if m.Mark != nil {
		removal.Teardown, removal.ControlPlaneGone = m.Mark.Teardown, m.Mark.ControlPlaneGone
		removal.ControlPlane = removal.ControlPlane || m.Mark.Role == mark.ControlPlane
		if removal.Tainted && m.Mark.Joined() { // Its create succeeded, so the user must have tainted it.
			removal.Edit, removal.Tainted = true, false
		}
	}
	return m, nil
}

// deletableVM is a VM that someone may delete while its node drains, which is as good as off.
type deletableVM struct{ *vm.Machine }

func (m deletableVM) Running(ctx context.Context) (bool, error) {
	running, err := m.Machine.Running(ctx)
	return running, vm.IgnoreGone(err)
}

func (m deletableVM) PowerOff(ctx context.Context) error {
	return vm.IgnoreGone(m.Machine.PowerOff(ctx))
}

// destroy deletes a stopped VM with its uploads, its snippets and the donor of an unfinished rebuild.
func (s *Service) destroy(ctx context.Context, m *vm.Machine, node spec.Node) error {
	if err := m.Reload(ctx); err != nil {
		return err
	}
	// Uploads and the donor go first, because only the VM's mark leads to them.
	if err := s.CleanUpRebuild(ctx, m); err != nil {
		return err
	}
	if err := checkNoUploadLeft(m, node); err != nil {
		return err
	}
	s.seeds.RemoveSnippets(ctx, m, node)
	return m.Destroy(ctx)
}

// checkNoUploadLeft keeps a VM from being destroyed while its mark is the only record of an uploaded seed, which
// holds secrets.
func checkNoUploadLeft(m *vm.Machine, node spec.Node) error {
	if drain.RemovalForced(node.KubernetesName()) {
		return nil
	}
	var errs []error
	for _, f := range m.UploadsLeft().Files() {
		errs = append(errs, problem.New(fmt.Sprintf("VM %d is kept until its cloud-init upload is erased", m.At.ID),
			"%s on %s holds the user data of %s, and the warning says why it is still there. Mend that and run again. "+
				"To destroy the VM and leave the file, run again with %s=%s.", f.Volume(), f.Host, node.Name, drain.ForceRemovalVariable, node.KubernetesName()))
	}
	return errors.Join(errs...)
}

// deleteUnconfirmedClone destroys the VM only if its mark has the node's claim. It has never run, so it has no Node.
func (s *Service) deleteUnconfirmedClone(ctx context.Context, n state.Node) error {
	_ = s.Inventory.Templates.AwaitEarlierClones(ctx, n.Spec.Template) // Its template may be gone, and then so is the task.
	m, err := vm.Find(ctx, s.Inventory, vm.Identity{ID: n.ID, Claim: n.Claim, Quiet: true})
	if err == nil && m.Config.Current["lock"] == "clone" {
		err = m.AwaitUnlocked(ctx)
	}
	if err != nil || m.Mark == nil {
		return vm.IgnoreGone(err)
	}
	m.PinUUID()
	if err := m.Set(ctx, proxmox.Settings{"protection": ""}); err != nil {
		return vm.IgnoreGone(err)
	}
	return s.stopAndDestroy(ctx, m, n.Spec)
}

// stopAndDestroy is for a VM that has no Node to drain.
func (s *Service) stopAndDestroy(ctx context.Context, m *vm.Machine, node spec.Node) error {
	if err := m.PowerOff(ctx); err != nil {
		return vm.IgnoreGone(err)
	}
	return vm.IgnoreGone(s.destroy(ctx, m, node))
}

// checkSuccessorTemplate keeps a node from being destroyed while the template of its replacement is on a
// host that is down. Whatever else is wrong with the template, the plan has refused.
func checkSuccessorTemplate(ctx context.Context, inv *inventory.Inventory, n state.Node, template string) error {
	name := n.Spec.KubernetesName()
	if template == "" || drain.RemovalForced(name) {
		return nil
	}
	_, err := inv.Templates.Find(ctx, template)
	if p, ok := errors.AsType[*problem.Problem](err); ok && errors.Is(err, inventory.ErrUnreachable) {
		return problem.At("template", name+" cannot be replaced now",
			"It was left as it is, since its successor could not be cloned. %s. %s", p.Summary, p.Detail)
	}
	return nil
}

// RetiresItself tells whether destroying the VM's own resource drains its node.
func (s *Service) RetiresItself(m *vm.Machine) bool {
	return m.Mark != nil && (m.Mark.OwnKubernetes || s.connections.DefaultKubernetes)
}
