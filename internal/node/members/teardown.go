package members

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// DeclareTeardown notes on those of a cluster's VMs that it is going. Proxmox keeps the note when the
// API server is gone and the run has been interrupted. A mark that cannot be written gets a warning.
func (s *Service) DeclareTeardown(ctx context.Context, vms []Member) {
	guests := make([]inventory.Guest, len(vms))
	for i := range vms {
		guests[i] = inventory.Guest{ID: vms[i].ID, Mark: &vms[i].Mark}
	}
	_ = s.editMarks(ctx, guests, func(*mark.Node) bool { return true }, func(m *mark.Node) { m.Teardown = true })
}

// EndTeardown takes the note from a cluster's VMs. One that stayed would let a node of a living
// cluster go without regard to budgets, so a failure is an error.
func (s *Service) EndTeardown(ctx context.Context, cluster mark.Cluster) error {
	guests, err := s.inventory.CurrentGuests(ctx)
	if err != nil {
		return err
	}
	return s.editMarks(ctx, guests, cluster.Includes, func(m *mark.Node) { m.Teardown = false })
}

// OwnedVMs returns the VMs that a cluster's teardown may mark.
func (s *Service) OwnedVMs(ctx context.Context, cluster mark.Cluster) ([]Member, error) {
	found, _, err := s.List(ctx, cluster)
	return slices.DeleteFunc(found, func(m Member) bool { return !cluster.Owns(&m.Mark) }), err
}

// TornDown tells whether the VM's mark has the note.
func (m Member) TornDown() bool { return m.Mark.Teardown }

// Node is the member as its cluster knows it.
func (m Member) Node() kubenode.Identity {
	return kubenode.Identity{Name: m.Mark.KubernetesName(), UUID: m.UUID}
}

// WithAddresses is Node with the static addresses, by which its etcd member can be found.
func (m Member) WithAddresses() kubenode.Identity {
	n := m.Node()
	n.Addresses = addressing.Known(m.IPv4, m.IPv6)
	return n
}

// NoteControlPlaneGone leaves proof, for the nodes that outlive them, that the control planes were ours.
func (s *Service) NoteControlPlaneGone(ctx context.Context, cluster mark.Cluster) {
	if guests, err := s.inventory.CurrentGuests(ctx); err == nil {
		_ = s.editMarks(ctx, guests, cluster.Owns, func(m *mark.Node) { m.ControlPlaneGone = true })
	}
}

// NoteControlPlaneBack is for a cluster that gets a control plane again.
func (s *Service) NoteControlPlaneBack(ctx context.Context, cluster mark.Cluster, guests []inventory.Guest) {
	_ = s.editMarks(ctx, guests, cluster.Includes, func(m *mark.Node) { m.ControlPlaneGone = false })
}

// editMarks changes the chosen marks. One that cannot be written now must not stop the rest. It
// warns of each, and returns the first failure on a host that is up.
func (s *Service) editMarks(ctx context.Context, guests []inventory.Guest, chosen func(*mark.Node) bool, change func(*mark.Node)) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, guest := range guests {
		if !chosen(guest.Mark) {
			continue
		}
		changed := *guest.Mark
		if change(&changed); changed == *guest.Mark {
			continue
		}
		group.Go(func() error {
			brief, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			m, err := vm.Find(brief, s.inventory, vm.Identity{ID: guest.ID, Claim: guest.Mark.Claim})
			if err == nil {
				// Nothing comes back to a teardown's mark, so a refusal gets a second try.
				if err = m.EditMark(brief, change); err != nil && m.Reload(brief) == nil {
					err = m.EditMark(brief, change)
				}
			}
			if vm.IgnoreGone(err) != nil {
				problem.Warn(ctx, problem.New("The mark of "+guest.Mark.Name+" could not be changed", "It does not tell whether its cluster is being torn down: %w", err))
			}
			if errors.Is(err, inventory.ErrUnreachable) {
				return nil
			}
			return vm.IgnoreGone(err)
		})
	}
	return group.Wait()
}

// NodeNames are those of the members' Nodes.
func NodeNames(found []Member) []string {
	names := make([]string, len(found))
	for i, member := range found {
		names[i] = member.Node().Name
	}
	return names
}
