package node

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/client/proxmox"
)

// resident is a guest that takes up room on a host.
type resident struct {
	id        int
	host      string
	memoryMiB int64
	mappings  []string
	// mark is nil unless it is a node of ours that could be read.
	mark *mark
	// unread tells a VM that might be anyone's.
	unread bool
	// hostDown tells that its host is why, which may be listed as online all the same.
	hostDown bool
}

// census reads every VM once a run. Only a VM's own config says whose node it is, and the listing
// has no memory figure for a new one.
func (s *Service) census(ctx context.Context, listing *proxmox.Listing) ([]resident, error) {
	residents := listedResidents(listing)
	templates := make([]bool, len(residents))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range residents {
		r := &residents[i]
		guest := listing.Guests[r.id]
		r.hostDown = !guest.Container && !listing.Online(guest.Host)
		r.unread = r.hostDown
		if guest.Container || !listing.Online(guest.Host) || s.ledger.holds(r.id) {
			continue
		}
		group.Go(func() error {
			settings, err := s.config(ctx, guest)
			if r.unread, r.hostDown = outOfSight(err), proxmox.IsHostDown(err); r.unread {
				return nil
			}
			templates[i] = settings.IsTemplate()
			r.memoryMiB, r.mappings = int64(settings.MemoryMiB()), settings.PCIMappings()
			_, r.mark = splitDescription(settings["description"], r.id)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var kept []resident
	for i, r := range residents {
		if !templates[i] {
			kept = append(kept, r)
		}
	}
	return kept, nil
}

// listedResidents is the census that the listing alone gives.
func listedResidents(listing *proxmox.Listing) []resident {
	var residents []resident
	for _, guest := range listing.GuestsByID() {
		if !guest.Template {
			residents = append(residents, resident{id: guest.ID, host: guest.Host, memoryMiB: guest.MemoryMiB})
		}
	}
	return residents
}

// awaitOldClones lets the clones that an earlier, killed run started come to an end, once a run.
// Until then they are unmarked or invisible, and a create would make their twins.
func (s *Service) awaitOldClones(ctx context.Context, spec Spec) error {
	copies, err := s.findTemplate(ctx, spec.Template)
	if err != nil {
		return err
	}
	for _, t := range copies {
		_, err := s.oldClones.get(ctx, t.ID, func() (struct{}, error) { return struct{}{}, s.awaitClonesOf(ctx, t) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) awaitClonesOf(ctx context.Context, t template) error {
	upids, err := s.api.RunningClones(ctx, t.VM)
	if err != nil {
		return err
	}
	for _, upid := range upids {
		if err := s.api.Wait(ctx, upid); ctx.Err() != nil { // Whether it failed is not our concern.
			return err
		}
	}
	// One may also have ended since the plan's checks took their listing.
	s.listings.forget(struct{}{})
	return nil
}

func namesakes(residents []resident, spec Spec) []resident {
	return slices.DeleteFunc(slices.Clone(residents), func(r resident) bool {
		return r.mark == nil || r.mark.Cluster != spec.Cluster || r.mark.Name != spec.Name
	})
}

func (s *Service) currentResidents(ctx context.Context) ([]resident, error) {
	listing, err := s.listingSince(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	return s.census(ctx, listing)
}
