package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/placement"
)

// ledger holds the hosts and ids that this run has promised. Proxmox shows a new VM late, and on
// the wrong host while it is being made, so the ledger's word counts over the listing's.
type ledger struct {
	mu      sync.Mutex
	entries []*resident
	// lost are ids that turned out to be someone else's.
	lost map[int]bool
}

func (l *ledger) holds(id int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.has(id)
}

func (l *ledger) has(id int) bool {
	return slices.ContainsFunc(l.entries, func(r *resident) bool { return r.id == id })
}

// over returns residents with the ledger's entries in place of what Proxmox says of them.
func (l *ledger) over(residents []resident) []resident {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.overlay(residents)
}

func (l *ledger) overlay(residents []resident) []resident {
	residents = slices.DeleteFunc(slices.Clone(residents), func(r resident) bool { return l.has(r.id) })
	for _, entry := range l.entries {
		residents = append(residents, *entry)
	}
	return residents
}

// reserve chooses a site and books the node's memory and its place in the spread there.
func (l *ledger) reserve(ctx context.Context, v *survey, residents []resident, spec Spec) (*resident, *site, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(namesakes(l.overlay(nil), spec)) > 0 {
		return nil, nil, problem.At("name", "Two nodes are named "+spec.Name, "This run already creates %s in cluster %s. Give each node its own name.", spec.Name, spec.Cluster)
	}
	here, host, err := v.place(l.overlay(residents), spec)
	if err != nil {
		return nil, nil, err
	}
	if spec.Role == ControlPlane && host.ControlPlanes > 0 {
		problem.Warn(ctx, problem.At("hosts", spec.Name+" shares a host with another control plane",
			"No other allowed host had room, so losing %s takes %d control planes of %s down at once. Allow more hosts, or free memory on them.",
			host.Name, host.ControlPlanes+1, spec.Cluster))
	}
	entry := &resident{host: host.Name, memoryMiB: here.memoryMiB(spec), mappings: spec.PCIMappings, mark: new(mark{}.describing(spec))}
	entry.mark.Part = spec.firstPart()
	l.entries = append(l.entries, entry)
	return entry, here, nil
}

// place chooses among the sites, given who lives on them.
func (v *survey) place(residents []resident, spec Spec) (*site, placement.Host, error) {
	hosts := make([]placement.Host, len(v.sites))
	request := placement.Request{ControlPlane: spec.Role == ControlPlane, OvercommitPercent: spec.OvercommitPercent}
	for i := range v.sites {
		hosts[i] = v.sites[i].tally(residents, spec)
		request.MemoryMiB = max(request.MemoryMiB, v.sites[i].memoryMiB(spec))
	}
	host, err := placement.Choose(hosts, request)
	if noRoom, ok := errors.AsType[*placement.NoRoom](err); ok && noRoom.ForWantOfMemory() {
		return nil, host, problem.At("memory_mib", spec.Name+" fits on no host",
			"It needs %d MiB, and every guest's memory counts as committed, running or not:\n\n%w\n\nLower memory_mib, allow more hosts, or raise memory_overcommit_percent.", request.MemoryMiB, err)
	} else if err != nil {
		return nil, host, problem.At("hosts", spec.Name+" fits on no host", "None of the allowed hosts can run it:\n\n%w\n\nMend one of them, or allow another.", err)
	}
	return &v.sites[slices.Index(hosts, host)], host, nil
}

func (here *site) tally(residents []resident, spec Spec) placement.Host {
	host := placement.Host{Name: here.host.Name, Obstacle: here.obstacle, MemoryMiB: here.host.MemoryMiB}
	mappings := slices.Clone(spec.PCIMappings)
	for _, r := range residents {
		if r.host != host.Name {
			continue
		}
		host.CommittedMiB += r.memoryMiB
		mappings = append(mappings, r.mappings...)
		if !spec.clusterRef().counts(r.mark) {
			continue
		}
		if r.mark.Group == spec.group() {
			host.GroupMembers++
		}
		if r.mark.Role == ControlPlane {
			host.ControlPlanes++
		}
	}
	wanted := map[string]int{}
	for _, name := range mappings {
		if wanted[name]++; host.Obstacle == "" && here.devices[name] > 0 && wanted[name] > here.devices[name] {
			host.Obstacle = "every device of the mapping " + name + " is taken"
		}
	}
	return host
}

// claimID books an id that looks free. Only the clone can tell whether it is.
func (l *ledger) claimID(entry *resident, listing *proxmox.Listing, spec Spec) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ids, offset := placement.DefaultIDs, 0
	switch {
	case spec.ID != 0:
		ids = placement.IDRange{From: spec.ID, To: spec.ID}
	case spec.IDRange != nil:
		ids = *spec.IDRange
	}
	// A random id is seldom reused, which the CCM dislikes, and seldom another workspace's choice.
	// A user's own range fills from the bottom until there is a rival.
	if spec.IDRange == nil || len(l.lost) > 0 {
		offset = rand.IntN(ids.Size())
	}
	for id := range ids.IDs(offset) {
		_, listed := listing.Guests[id]
		// A fixed id may be listed still for the VM that this one replaces.
		if (!listed || spec.ID != 0) && !l.has(id) && !l.lost[id] {
			entry.id = id
			return id, nil
		}
	}
	if spec.ID != 0 {
		return 0, problem.At("vm_id", fmt.Sprintf("The id %d is taken", spec.ID),
			"Another guest has it, and is left alone. Give %s another vm_id, or remove vm_id to have one chosen.", spec.Name)
	}
	return 0, problem.At("vm_id_range", "No free id for "+spec.Name, "From %d to %d %w. Set a wider vm_id_range.", ids.From, ids.To, errNoFreeID)
}

var errNoFreeID = errors.New("every id is taken")

// adopt books the id of a VM that is being resumed.
func (l *ledger) adopt(entry *resident, id int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.id = id
}

func (l *ledger) loseID(entry *resident) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost == nil {
		l.lost = map[int]bool{}
	}
	l.lost[entry.id], entry.id = true, 0
}

func (l *ledger) release(entry *resident) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = slices.DeleteFunc(l.entries, func(r *resident) bool { return r == entry })
}
