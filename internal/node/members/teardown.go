package members

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// DeclareTeardown notes in the marks of a cluster's VMs that it is being destroyed. Unlike a note in Kubernetes,
// that outlives the API server and an interrupted run. A mark that cannot be written gets a warning.
func (s *Service) DeclareTeardown(ctx context.Context, vms []Member) {
	guests := lists.Map(vms, func(m Member) inventory.Guest { return inventory.Guest{ID: m.ID, Mark: &m.Mark} })
	_ = s.editMarks(ctx, guests, func(*mark.Node) bool { return true }, func(m *mark.Node) { m.Teardown = true })
}

// EndTeardown takes the teardown note off a cluster's VMs. A note that stayed would let a node of a live cluster
// be removed without regard to disruption budgets, so a failure is an error.
func (s *Service) EndTeardown(ctx context.Context, cluster mark.Cluster) error {
	_, guests, err := s.inventory.GuestsSince(ctx, time.Now())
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

// TornDown tells whether the VM's mark has the teardown note.
func (m Member) TornDown() bool { return m.Mark.Teardown }

// NoteControlPlaneGone notes in the remaining VMs' marks that we destroyed the control planes, so that their
// deletes do not wait for the API server.
func (s *Service) NoteControlPlaneGone(ctx context.Context, cluster mark.Cluster) {
	if _, guests, err := s.inventory.GuestsSince(ctx, time.Now()); err == nil {
		_ = s.editMarks(ctx, guests, cluster.Owns, func(m *mark.Node) { m.ControlPlaneGone = true })
	}
}

// NoteControlPlaneBack takes that note off, when the cluster gets a control plane again.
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
				// No later step repeats this write, so it gets a second try.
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
