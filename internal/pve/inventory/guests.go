package inventory

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// Guest is a guest that takes up room on a host.
type Guest struct {
	ID        int
	Host      string
	MemoryMiB int64
	Mappings  []string
	// Mark is nil unless it is a node of ours that could be read.
	Mark *mark.Node
	// Unreadable tells a VM that might be anyone's.
	Unreadable bool
	// HostDown tells that its host is why, which may be listed as online all the same.
	HostDown bool
}

// Guests reads every VM once a run. Only a VM's own config says whose node it is, and the listing
// has no memory figure for a new one.
func (inv *Inventory) Guests(ctx context.Context, listing *proxmox.Listing) ([]Guest, error) {
	guests := ListedGuests(listing)
	templates := make([]bool, len(guests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range guests {
		r := &guests[i]
		guest := listing.Guests[r.ID]
		r.HostDown = !guest.Container && !listing.Online(guest.Host)
		r.Unreadable = r.HostDown
		if guest.Container || !listing.Online(guest.Host) || inv.Reserved.Holds(r.ID) {
			continue
		}
		group.Go(func() error {
			settings, err := inv.Config(ctx, guest)
			if r.Unreadable, r.HostDown = IsUnreadable(err), proxmox.IsHostDown(err); r.Unreadable {
				return nil
			}
			templates[i] = settings.IsTemplate()
			r.MemoryMiB, r.Mappings = int64(settings.MemoryMiB()), settings.PCIMappings()
			_, r.Mark = mark.ReadNode(settings["description"], r.ID)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var kept []Guest
	for i, r := range guests {
		if !templates[i] {
			kept = append(kept, r)
		}
	}
	return kept, nil
}

// ListedGuests is the census that the listing alone gives.
func ListedGuests(listing *proxmox.Listing) []Guest {
	var guests []Guest
	for _, guest := range listing.GuestsByID() {
		if !guest.Template {
			guests = append(guests, Guest{ID: guest.ID, Host: guest.Host, MemoryMiB: guest.MemoryMiB})
		}
	}
	return guests
}

// MarkedAs returns the guests that are marked as one node.
func MarkedAs(guests []Guest, cluster, name string) []Guest {
	return slices.DeleteFunc(slices.Clone(guests), func(guest Guest) bool {
		return guest.Mark == nil || guest.Mark.Cluster != cluster || guest.Mark.Name != name
	})
}

func (inv *Inventory) CurrentGuests(ctx context.Context) ([]Guest, error) {
	listing, err := inv.ListingSince(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	return inv.Guests(ctx, listing)
}

// BelongsToCreate is counts for a create. It adds what a first apply left that was killed before it saved
// any state, and with it the id: VMs of an id under which none was ever finished.
func BelongsToCreate(c mark.Cluster, m *mark.Node, guests []Guest) bool {
	if m == nil || m.Cluster != c.Name {
		return false
	}
	return c.Includes(m) || m.Unfinished && !slices.ContainsFunc(guests, func(guest Guest) bool {
		return m.ClusterRef().Owns(guest.Mark) && !guest.Mark.Unfinished
	})
}

// HostCapacity is a host with what placement counts on it.
type HostCapacity struct {
	proxmox.Host
	CommittedMiB int64
	Storages     []proxmox.Storage
}

// Hosts also returns the Proxmox version. It goes by the listing, so a guest made in the last ten seconds is not yet counted.
func (inv *Inventory) Hosts(ctx context.Context) ([]HostCapacity, string, error) {
	listing, err := inv.RecentListing(ctx)
	if err != nil {
		return nil, "", err
	}
	committed := map[string]int64{}
	for _, guest := range ListedGuests(listing) {
		committed[guest.Host] += guest.MemoryMiB
	}
	hosts := make([]HostCapacity, len(listing.Hosts))
	for i, host := range listing.Hosts {
		hosts[i] = HostCapacity{Host: host, CommittedMiB: committed[host.Name]}
		for _, storage := range listing.Storages {
			if storage.Host == host.Name {
				hosts[i].Storages = append(hosts[i].Storages, storage)
			}
		}
	}
	version, err := inv.API.Version(ctx)
	return hosts, version, err
}
