package inventory

import (
	"iter"
	"slices"
	"sync"
)

// Reservations holds the hosts and ids that this run has promised. Proxmox shows a new VM late, and on
// the wrong host while it is being made, so the ledger's word counts over the listing's.
type Reservations struct {
	// Choosing is held from looking at the reservations until adding one, so that two nodes never get the same room.
	Choosing sync.Mutex

	mu      sync.Mutex
	entries []*Guest
	// lost are ids that turned out to be someone else's.
	lost map[int]bool
}

func (l *Reservations) Holds(id int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.has(id)
}

func (l *Reservations) has(id int) bool {
	return slices.ContainsFunc(l.entries, func(r *Guest) bool { return r.ID == id })
}

// Overlay returns residents with the ledger's entries in place of what Proxmox says of them.
func (l *Reservations) Overlay(guests []Guest) []Guest {
	l.mu.Lock()
	defer l.mu.Unlock()
	guests = slices.DeleteFunc(slices.Clone(guests), func(r Guest) bool { return l.has(r.ID) })
	for _, entry := range l.entries {
		guests = append(guests, *entry)
	}
	return guests
}

// Add reserves a guest's room on its host.
func (l *Reservations) Add(entry *Guest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry)
}

// ReserveID gives an entry the first of some ids that this run has neither promised nor lost, and returns 0 if there is none.
func (l *Reservations) ReserveID(entry *Guest, ids iter.Seq[int], looksFree func(id int) bool) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id := range ids {
		if looksFree(id) && !l.has(id) && !l.lost[id] {
			entry.ID = id
			return id
		}
	}
	return 0
}

// Contended tells that an id which looked free has turned out to be someone else's.
func (l *Reservations) Contended() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.lost) > 0
}

// SetID books the id of a VM that is being resumed.
func (l *Reservations) SetID(entry *Guest, id int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.ID = id
}

func (l *Reservations) LoseID(entry *Guest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost == nil {
		l.lost = map[int]bool{}
	}
	l.lost[entry.ID], entry.ID = true, 0
}

func (l *Reservations) Release(entry *Guest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = slices.DeleteFunc(l.entries, func(r *Guest) bool { return r == entry })
}
