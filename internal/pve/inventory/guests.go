package inventory

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// Guest is a VM or a container, with what it takes up on its host.
type Guest struct {
	ID        int
	Host      string
	MemoryMiB int64
	Mappings  []string
	// Mark is nil unless it is a node of ours that could be read.
	Mark *mark.Node
	// Unreadable tells that its config could not be read, so it may or may not be ours.
	Unreadable bool
	// HostDown tells that this is because its host does not answer, even if the listing shows that online.
	HostDown bool
}

// Guests returns the listed guests other than templates. It reads each VM's config once in a run, since only that
// has the mark, and the listing has no memory figure for a new VM.
func (inv *Inventory) Guests(ctx context.Context, listing *proxmox.Listing) ([]Guest, error) {
	guests := ListedGuests(listing)
	templates := make([]bool, len(guests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range guests {
		guest := &guests[i]
		listed := listing.Guests[guest.ID]
		guest.HostDown = !listed.Container && !listing.Online(guest.Host)
		guest.Unreadable = guest.HostDown
		if listed.Container || guest.HostDown || inv.Reserved.Holds(guest.ID) {
			continue
		}
		group.Go(func() error {
			settings, err := inv.Config(ctx, listed)
			if guest.Unreadable, guest.HostDown = IsUnreadable(err), proxmox.IsHostDown(err); guest.Unreadable {
				return nil
			}
			templates[i] = settings.IsTemplate()
			guest.MemoryMiB, guest.Mappings = int64(settings.MemoryMiB()), settings.PCIMappings()
			_, guest.Mark = mark.ReadNode(settings["description"], guest.ID)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var kept []Guest
	for i, guest := range guests {
		if !templates[i] {
			kept = append(kept, guest)
		}
	}
	return kept, nil
}

// GuestsSince is Guests for a listing that was read no earlier than moment, which it also returns.
func (inv *Inventory) GuestsSince(ctx context.Context, moment time.Time) (*proxmox.Listing, []Guest, error) {
	listing, err := inv.ListingSince(ctx, moment)
	if err != nil {
		return nil, nil, err
	}
	guests, err := inv.Guests(ctx, listing)
	return listing, guests, err
}

// ListedGuests is Guests from the listing alone, and so without marks.
func ListedGuests(listing *proxmox.Listing) []Guest {
	var guests []Guest
	for _, guest := range listing.GuestsByID() {
		if !guest.Template {
			guests = append(guests, Guest{ID: guest.ID, Host: guest.Host, MemoryMiB: guest.MemoryMiB})
		}
	}
	return guests
}

// IsMarkedAs tells whether the guest's mark names this node.
func (g Guest) IsMarkedAs(cluster, name string) bool {
	return g.Mark != nil && g.Mark.Cluster == cluster && g.Mark.Name == name
}

// MarkedAs returns the guests whose marks name this node.
func MarkedAs(guests []Guest, cluster, name string) []Guest {
	return slices.DeleteFunc(slices.Clone(guests), func(g Guest) bool { return !g.IsMarkedAs(cluster, name) })
}

// BelongsToCreate is c.Includes as a create sees it. A first apply that was killed before it saved any state lost
// its cluster id, so unfinished VMs also count if no VM was ever finished under their id.
func BelongsToCreate(c mark.Cluster, m *mark.Node, guests []Guest) bool {
	if m == nil || m.Cluster != c.Name {
		return false
	}
	return c.Includes(m) || m.Unfinished && !slices.ContainsFunc(guests, func(guest Guest) bool {
		return m.ClusterRef().Owns(guest.Mark) && !guest.Mark.Unfinished
	})
}

// HostCapacity is a host with its storages and the memory that its guests are given.
type HostCapacity struct {
	proxmox.Host
	CommittedMiB int64
	Storages     []proxmox.Storage
}

// Hosts returns the hosts and the Proxmox version. It goes by the listing, so a guest made in the last ten seconds
// is not yet counted.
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
