package inventory

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// Guest is a VM or a container, with what it takes up on its host.
type Guest struct {
	ID        int
	Host      string
	MemoryMiB int64
	Devices   []proxmox.Device
	// Mark is nil unless it is a node of ours that could be read.
	Mark *mark.Node
	// Unreadable tells that its config could not be read, so it may or may not be ours.
	Unreadable bool
	// HostDown tells that this is because its host does not answer, even if the listing shows that online.
	HostDown bool
	// Reserved tells that this run is creating it or has done so. Its ID is 0 until one is chosen.
	Reserved bool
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
			guest.MemoryMiB, guest.Devices = int64(settings.MemoryMiB()), settings.Devices()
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
	return lists.Where(guests, func(g Guest) bool { return g.IsMarkedAs(cluster, name) })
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

// Reservations holds the hosts and ids that this run's creates have chosen. Proxmox lists a new VM late, and on
// the template's host while it is cloned, so a reservation overrides the listing.
type Reservations struct {
	// Choosing is held from reading the reservations until adding one, so that two nodes never count on the same
	// memory.
	Choosing sync.Mutex

	mu      sync.Mutex
	entries []*Guest
	// lost are ids that turned out to be someone else's.
	lost map[int]bool
}

// Holds tells whether this run has reserved an id.
func (r *Reservations) Holds(id int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.has(id)
}

func (r *Reservations) has(id int) bool {
	return slices.ContainsFunc(r.entries, func(guest *Guest) bool { return guest.ID == id })
}

// Overlay returns the guests with the reservations added, each in place of any guest with its id.
func (r *Reservations) Overlay(guests []Guest) []Guest {
	r.mu.Lock()
	defer r.mu.Unlock()
	guests = slices.DeleteFunc(slices.Clone(guests), func(guest Guest) bool { return r.has(guest.ID) })
	for _, entry := range r.entries {
		guest := *entry
		guest.Reserved = true
		guests = append(guests, guest)
	}
	return guests
}

// Add reserves a guest's room on its host.
func (r *Reservations) Add(entry *Guest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries, entry)
}

// ReserveID gives an entry the first id that looks free and that this run has neither reserved nor lost. It
// returns 0 if there is none.
func (r *Reservations) ReserveID(entry *Guest, ids iter.Seq[int], looksFree func(id int) bool) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range ids {
		if looksFree(id) && !r.has(id) && !r.lost[id] {
			entry.ID = id
			return id
		}
	}
	return 0
}

// Contended tells that an id which looked free has turned out to be someone else's.
func (r *Reservations) Contended() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.lost) > 0
}

// SetID reserves the id of a VM that is being resumed.
func (r *Reservations) SetID(entry *Guest, id int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry.ID = id
}

// LoseID notes that an entry's id is someone else's, so that it is not tried again.
func (r *Reservations) LoseID(entry *Guest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lost == nil {
		r.lost = map[int]bool{}
	}
	r.lost[entry.ID], entry.ID = true, 0
}

func (r *Reservations) Release(entry *Guest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = slices.DeleteFunc(r.entries, func(guest *Guest) bool { return guest == entry })
}
