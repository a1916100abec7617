package node

import (
	"context"
	"errors"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// donorSpec names a node's donor: a temporary clone of the template on the node's host, from which a rebuild
// imports the boot disk. No cluster's name has a slash, so a donor is never taken for a node.
func donorSpec(cluster, name string) spec.Node {
	return spec.Node{Name: name + "-donor", Settings: spec.Settings{Cluster: cluster + "/donor", Role: mark.Worker}}
}

// makeDonor clones the template onto a node's host, and returns the clone's boot disk. The clone never starts.
func (s *Service) makeDonor(ctx context.Context, node spec.Node, host *schedule.Candidate) (string, error) {
	donor := donorSpec(node.Cluster, node.Name)
	donor.Template, donor.IDRange, donor.Pool, donor.Networks = node.Template, node.IDRange, node.Pool, node.Networks
	donor.Hosts, donor.LinkedClone = []string{host.Host.Name}, host.Template.LinksOn(host.Listing, host.Host.Name)
	if !donor.LinkedClone {
		donor.Storage = host.Storage.Name
	}
	if err := s.Inventory.Templates.AwaitEarlierClones(ctx, donor.Template); err != nil {
		return "", err
	}
	candidates, err := schedule.Filter(ctx, s.Inventory, donor, nil)
	if err != nil {
		return "", err
	}
	if len(candidates.Eligible()) == 0 {
		return "", problem.New(host.Host.Name+" does not answer", "The new disk of %s cannot be prepared there. Apply again once the host is back.", node.Name)
	}
	c := cloning{service: s, spec: donor, target: candidates.Eligible()[0], reservation: &inventory.Guest{Host: host.Host.Name}, claim: mark.NewClaim()}
	s.Inventory.Reserved.Add(c.reservation)
	defer s.Inventory.Reserved.Release(c.reservation)

	m, err := c.earlierDonor(ctx)
	if m == nil && err == nil {
		m, err = c.cloneDonor(ctx)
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
	return m.BootDisk().Volume(), nil
}

func (c cloning) cloneDonor(ctx context.Context) (*vm.Machine, error) {
	first := c.spec.UpdateMark(mark.Node{Claim: c.claim, Unfinished: true, Template: c.target.Template.ID})
	m, err := c.clone(ctx, first)
	if errors.Is(err, errNoFreeID) { // The range that the nodes fill may have no id to spare.
		c.spec.IDRange = nil
		return c.clone(ctx, first)
	}
	return m, err
}

// earlierDonor returns the donor that an interrupted rebuild left, whose disk Proxmox may still be importing.
// One of another template is removed.
func (c cloning) earlierDonor(ctx context.Context) (*vm.Machine, error) {
	inv := c.service.Inventory
	guests, err := inv.Guests(ctx, c.target.Listing)
	if err == nil {
		err = refuseSameNameOnDownHost(c.target.Listing, guests, c.spec)
	}
	if err != nil {
		return nil, err
	}
	for _, guest := range inventory.MarkedAs(guests, c.spec.Cluster, c.spec.Name) {
		m, err := vm.Find(ctx, inv, vm.Identity{ID: guest.ID, Claim: guest.Mark.Claim})
		if err == nil && m.Mark != nil {
			m.PinUUID()
			if err = m.AwaitUnlocked(ctx); err == nil && m.MarkOrZero().Template == c.target.Template.ID {
				return m, nil
			}
			if err == nil {
				err = c.service.discard(ctx, m, c.spec)
			}
		}
		if vm.IgnoreGone(err) != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (s *Service) dropDonors(ctx context.Context, cluster, name string) error {
	donor := donorSpec(cluster, name)
	_, guests, err := s.Inventory.GuestsSince(ctx, time.Now())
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
