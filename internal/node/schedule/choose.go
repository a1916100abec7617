package schedule

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/placement"
)

// Reserve chooses a host and reserves the node's memory and its place in the spread there, so that other creates
// of this run count it.
func (cs *Candidates) Reserve(ctx context.Context, guests []inventory.Guest, desired spec.Node) (*inventory.Guest, *Candidate, error) {
	reserved := &cs.Inventory.Reserved
	reserved.Choosing.Lock()
	defer reserved.Choosing.Unlock()
	if len(inventory.MarkedAs(reserved.Overlay(nil), desired.Cluster, desired.Name)) > 0 {
		return nil, nil, problem.At("name", "Two nodes are named "+desired.Name, "This run already creates %s in cluster %s. Give each node its own name.", desired.Name, desired.Cluster)
	}
	candidate, host, err := cs.Choose(reserved.Overlay(guests), desired)
	if err != nil {
		return nil, nil, err
	}
	if desired.Role == mark.ControlPlane && host.ControlPlanes > 0 {
		problem.Warn(ctx, problem.At("hosts", desired.Name+" shares a host with another control plane",
			"No other allowed host had room, so losing %s takes %d control planes of %s down at once. Allow more hosts, or free memory on them.",
			host.Name, host.ControlPlanes+1, desired.Cluster))
	}
	entry := &inventory.Guest{Host: host.Name, MemoryMiB: candidate.memoryMiB(desired), Mappings: desired.PCIMappings, Mark: new(desired.UpdateMark(mark.Node{}))}
	entry.Mark.BootstrapRole = desired.FirstBootstrapRole()
	reserved.Add(entry)
	return entry, candidate, nil
}

// Choose picks a host, given the guests that are on each.
func (cs *Candidates) Choose(guests []inventory.Guest, desired spec.Node) (*Candidate, placement.Host, error) {
	hosts := make([]placement.Host, len(cs.All))
	request := placement.Request{ControlPlane: desired.Role == mark.ControlPlane, OvercommitPercent: desired.OvercommitPercent}
	for i := range cs.All {
		hosts[i] = cs.All[i].usage(guests, desired)
		request.MemoryMiB = max(request.MemoryMiB, cs.All[i].memoryMiB(desired))
	}
	host, err := placement.Choose(hosts, request)
	if noRoom, ok := errors.AsType[*placement.NoRoom](err); ok && noRoom.ForWantOfMemory() {
		return nil, host, problem.At("memory_mib", desired.Name+" fits on no host",
			"It needs %d MiB, and every guest's memory counts as committed, running or not:\n\n%w\n\nLower memory_mib, allow more hosts, or raise memory_overcommit_percent.", request.MemoryMiB, err)
	} else if err != nil {
		return nil, host, problem.At("hosts", desired.Name+" fits on no host", "None of the allowed hosts can run it:\n\n%w\n\nMend one of them, or allow another.", err)
	}
	return &cs.All[slices.Index(hosts, host)], host, nil
}

func (c *Candidate) usage(guests []inventory.Guest, desired spec.Node) placement.Host {
	host := placement.Host{Name: c.Host.Name, Obstacle: c.whyNot, MemoryMiB: c.Host.MemoryMiB}
	mappings := slices.Clone(desired.PCIMappings)
	for _, guest := range guests {
		if guest.Host != host.Name {
			continue
		}
		host.CommittedMiB += guest.MemoryMiB
		mappings = append(mappings, guest.Mappings...)
		if !desired.ClusterRef().Includes(guest.Mark) {
			continue
		}
		if guest.Mark.Group == desired.Group() {
			host.GroupMembers++
		}
		if guest.Mark.Role == mark.ControlPlane {
			host.ControlPlanes++
		}
	}
	wanted := map[string]int{}
	for _, name := range mappings {
		if wanted[name]++; host.Obstacle == "" && c.devices[name] > 0 && wanted[name] > c.devices[name] {
			host.Obstacle = "every device of the mapping " + name + " is taken"
		}
	}
	return host
}
