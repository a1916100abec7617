package inventory

import (
	"iter"
	"slices"
	"sync"
)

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
		guests = append(guests, *entry)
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

// Release drops a reservation.
func (r *Reservations) Release(entry *Guest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = slices.DeleteFunc(r.entries, func(guest *Guest) bool { return guest == entry })
}
