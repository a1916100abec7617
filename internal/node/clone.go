package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/placement"
	"terraform-provider-pve/internal/pve/vm"
)

// cloning makes one VM from a template, for a node or for a rebuild's donor.
type cloning struct {
	service *Service
	spec    spec.Node
	// target is the chosen one of the candidates.
	candidates *schedule.Candidates
	target     *schedule.Candidate
	// reservation holds the VM's id, so that no other clone of this run tries it.
	reservation *inventory.Guest
	claim       string
}

// clone returns the VM once it exists, even together with an error. It may be on the template's host until moveToHost.
func (c cloning) clone(ctx context.Context, first mark.Node) (*vm.Machine, error) {
	inv, source, request := c.service.Inventory, c.target.Template.VM, c.target.CloneRequest(c.spec)
	queue, err := c.service.copies.Enter(ctx, c.target.Storage, source.Host)
	if err != nil {
		return nil, err
	}
	defer queue.Leave()
	m, err := vm.Create(ctx, inv, vm.Creation{
		Host: cmp.Or(request.Host, source.Host), Source: source, Claim: c.claim, FixedID: c.spec.ID != 0,
		NextID: func() (int, error) { return c.nextID(ctx) },
		LoseID: func() { inv.Reserved.LoseID(c.reservation) },
		Send: func(id int) error {
			first.ID = id
			request.ID, request.Description = id, first.Description("")
			err := inv.API.Clone(ctx, source, request)
			if proxmox.IsStorageBusy(err) {
				queue.Narrow()
			}
			return err
		},
		IsOurs: func(m *vm.Machine) bool { return m.MarkOrZero().Claim == c.claim },
	})
	if err != nil && m == nil && ctx.Err() != nil && request.ID != 0 && request.ID == c.reservation.ID {
		problem.Warn(ctx, problem.New("The clone for "+c.spec.Name+" may still be running",
			"If it finishes as VM %d, the next apply replaces it, and a destroy removes it.", c.reservation.ID))
	}
	if err != nil {
		return m, fmt.Errorf("cloning template %d: %w", source.ID, err)
	}
	return m, nil
}

var errNoFreeID = errors.New("every id is taken")

// nextID reserves an id that looks free. Only the clone can tell whether it is.
func (c cloning) nextID(ctx context.Context) (int, error) {
	desired, reserved := c.spec, &c.service.Inventory.Reserved
	ids, offset := placement.DefaultIDs, 0
	switch {
	case desired.ID != 0:
		ids = placement.IDRange{From: desired.ID, To: desired.ID}
	case desired.IDRange != nil:
		ids = *desired.IDRange
	default:
		var err error
		if ids, err = c.service.Inventory.AutomaticIDs(ctx, ids); err != nil {
			return 0, err
		}
	}
	// A random id is unlikely to be a deleted node's, which would confuse the CCM, or another workspace's choice.
	// A user's own range fills from the bottom until someone else takes ids from it too.
	if desired.IDRange == nil || reserved.Contended() {
		offset = rand.IntN(ids.Size())
	}
	id := reserved.ReserveID(c.reservation, ids.IDs(offset), func(id int) bool {
		_, listed := c.target.Listing.Guests[id]
		return !listed || desired.ID != 0 // A fixed id may be listed still for the VM that this one replaces.
	})
	switch {
	case id != 0:
		return id, nil
	case desired.ID != 0:
		return 0, problem.At("vm_id", fmt.Sprintf("The id %d is taken", desired.ID),
			"Another guest has it, and is left alone. Give %s another vm_id, or remove vm_id to have one chosen.", desired.Name)
	}
	return 0, problem.At("vm_id_range", "No free id for "+desired.Name, "From %d to %d %w. Set a wider vm_id_range.", ids.From, ids.To, errNoFreeID)
}

// moveToHost brings a clone to its host and storage, before it first starts.
func (c cloning) moveToHost(ctx context.Context, m *vm.Machine) error {
	host, storage := c.target.Host.Name, c.target.Storage
	misplaced := func() []proxmox.Drive { return c.misplacedDisks(m) }
	if m.At.Host == host && len(misplaced()) == 0 {
		return nil
	}
	if m.At.Host != host {
		if err := m.Edit(ctx, func() (proxmox.Settings, error) { return c.candidates.BeforeMove(c.spec, m), nil }); err != nil {
			return fmt.Errorf("freeing VM %d to leave %s: %w", m.At.ID, m.At.Host, err)
		}
	}
	queue, err := c.service.copies.Enter(ctx, storage, host)
	if err != nil {
		return err
	}
	defer queue.Leave()
	target := ""
	if len(misplaced()) > 0 {
		target = storage.Name
	}
	if err := m.Migrate(ctx, host, target); err != nil {
		return err
	}
	return m.MoveDisks(ctx, storage, misplaced)
}

// misplacedDisks returns the cloned volumes that are not yet on the storage that was asked for.
func (c cloning) misplacedDisks(m *vm.Machine) []proxmox.Drive {
	if c.spec.Storage == "" || c.spec.LinkedClone {
		return nil
	}
	return slices.DeleteFunc(m.Config.Next.Drives(), func(drive proxmox.Drive) bool {
		_, cloned := c.target.Template.Settings[drive.Slot]
		return !cloned || drive.Owner() != m.At.ID || drive.Storage() == c.spec.Storage
	})
}

// donorSpec names a node's donor: a temporary clone of the template on the node's host, from which a rebuild
// imports the boot disk. No cluster's name has a slash, so a donor is never taken for a node.
func donorSpec(cluster, name string) spec.Node {
	return spec.Node{Name: name + "-donor", Settings: spec.Settings{Cluster: cluster + "/donor", Role: mark.Worker}}
}

// makeDonor clones the template onto a node's host, where it never starts.
func (s *Service) makeDonor(ctx context.Context, node spec.Node, host *schedule.Candidate) (inventory.Template, error) {
	donor := donorSpec(node.Cluster, node.Name)
	donor.Template, donor.IDRange, donor.Pool, donor.Networks = node.Template, node.IDRange, node.Pool, node.Networks
	donor.Hosts, donor.LinkedClone = []string{host.Host.Name}, host.Template.LinksOn(host.Listing, host.Host.Name)
	if !donor.LinkedClone {
		donor.Storage = host.Storage.Name
	}
	if err := s.Inventory.Templates.AwaitEarlierClones(ctx, donor.Template); err != nil {
		return inventory.Template{}, err
	}
	candidates, err := schedule.ForDonor(ctx, s.Inventory, donor)
	if err != nil {
		return inventory.Template{}, err
	}
	if len(candidates.Eligible()) == 0 {
		return inventory.Template{}, problem.New(host.Host.Name+" does not answer", "The new disk of %s cannot be prepared there. Apply again once the host is back.", node.Name)
	}
	c := cloning{service: s, spec: donor, candidates: candidates, target: candidates.Eligible()[0], reservation: &inventory.Guest{Host: host.Host.Name}, claim: mark.NewClaim()}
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
		return inventory.Template{}, err
	}
	return inventory.Template{VM: m.At, Settings: m.Config.Next}, nil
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
