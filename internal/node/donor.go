package node

import (
	"context"
	"errors"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// donorSpec names the VM that carries a template's disk to a node. No cluster's name has a slash,
// so it is never taken for a node.
func donorSpec(cluster, name string) spec.Node {
	return spec.Node{Name: name + "-donor", Settings: spec.Settings{Cluster: cluster + "/donor", Role: mark.Worker}}
}

// makeDonor clones the template onto a node's host, and returns the clone's boot disk. The clone never starts.
func (s *Service) makeDonor(ctx context.Context, node spec.Node, candidate *schedule.Candidate) (string, error) {
	donor := donorSpec(node.Cluster, node.Name)
	donor.IDRange, donor.Pool, donor.LinkedClone = node.IDRange, node.Pool, candidate.Template.LinksOn(candidate.Listing, candidate.Host.Name)
	if !donor.LinkedClone {
		donor.Storage = candidate.Storage.Name
	}
	if err := s.clearWayForDonor(ctx, node, candidate); err != nil {
		return "", err
	}
	c := cloning{service: s, spec: donor, target: candidate, reservation: &inventory.Guest{Host: candidate.Host.Name}, claim: mark.NewClaim()}
	s.Inventory.Reserved.Add(c.reservation)
	defer s.Inventory.Reserved.Release(c.reservation)

	first := donor.UpdateMark(mark.Node{Claim: c.claim, Unfinished: true, Template: candidate.Template.ID})
	m, err := c.clone(ctx, first)
	if errors.Is(err, errNoFreeID) { // The range that the nodes fill may have no id to spare.
		c.spec.IDRange = nil
		m, err = c.clone(ctx, first)
	}
	if err == nil {
		err = m.Unprotect(ctx)
	}
	if err == nil {
		err = c.moveToHost(ctx, m)
	}
	if err != nil {
		return "", err
	}
	disk, _ := proxmox.BootDisk(m.Config.Next, m.At.ID)
	return disk.Volume(), nil
}

// clearWayForDonor removes the donor that an interrupted rebuild may have left.
func (s *Service) clearWayForDonor(ctx context.Context, node spec.Node, candidate *schedule.Candidate) error {
	if err := s.Inventory.Templates.AwaitEarlierClones(ctx, node.Template); err != nil {
		return err
	}
	if err := s.dropDonors(ctx, node.Cluster, node.Name); err != nil {
		return err
	}
	guests, err := s.Inventory.Guests(ctx, candidate.Listing)
	if err != nil {
		return err
	}
	return refuseSameNameOnDownHost(candidate.Listing, guests, donorSpec(node.Cluster, node.Name))
}

func (s *Service) dropDonors(ctx context.Context, cluster, name string) error {
	donor := donorSpec(cluster, name)
	guests, err := s.Inventory.CurrentGuests(ctx)
	if err != nil {
		return err
	}
	for _, guest := range inventory.MarkedAs(guests, donor.Cluster, donor.Name) {
		m, err := vm.Find(ctx, s.Inventory, vm.Identity{ID: guest.ID, Claim: guest.Mark.Claim})
		if err == nil && m.Mark != nil {
			err = s.discard(ctx, m, donor)
		}
		if vm.IgnoreGone(err) != nil {
			return err
		}
	}
	return nil
}
