package ha

import (
	"cmp"
	"maps"
	"slices"
)

// rotate gives each VM an order of all hosts: the one that it is on, then the others, emptiest
// first and otherwise round the ring. A host counts as fuller for each VM that would fail over
// to it. The orders in kept stay as they are.
func rotate(hosts []string, at map[int]string, kept map[int][]string) map[int][]string {
	orders := map[int][]string{}
	maps.Copy(orders, kept)
	at = assignHosts(hosts, at)
	for _, id := range slices.Sorted(maps.Keys(at)) {
		if orders[id] != nil {
			continue
		}
		home := slices.Index(hosts, at[id])
		others := slices.Concat(hosts[home+1:], hosts[:home])
		load := loadWithout(at[id], at, orders)
		slices.SortStableFunc(others, func(a, b string) int { return cmp.Compare(load[a], load[b]) })
		orders[id] = append([]string{at[id]}, others...)
	}
	return orders
}

// assignHosts sends each VM that is on none of the hosts to the emptiest.
func assignHosts(hosts []string, at map[int]string) map[int]string {
	at = maps.Clone(at)
	for _, id := range slices.Sorted(maps.Keys(at)) {
		if !slices.Contains(hosts, at[id]) {
			load := loadWithout(at[id], at, nil)
			at[id] = slices.MinFunc(hosts, func(a, b string) int { return cmp.Compare(load[a], load[b]) })
		}
	}
	return at
}

// loadWithout counts each host's VMs after one host has failed.
func loadWithout(failed string, at map[int]string, orders map[int][]string) map[string]int {
	load := map[string]int{}
	for id, host := range at {
		if host == failed {
			host = failoverHost(orders[id], failed)
		}
		load[host]++
	}
	return load
}

func failoverHost(order []string, failed string) string {
	for _, host := range order {
		if host != failed {
			return host
		}
	}
	return ""
}

// crowding is a VM that would join others although a host is free.
type crowding struct {
	vm         int
	onto, free string
}

func findCrowding(hosts []string, at map[int]string, orders map[int][]string) (crowding, bool) {
	for _, id := range slices.Sorted(maps.Keys(at)) {
		load, onto := loadWithout(at[id], at, orders), failoverHost(orders[id], at[id])
		for _, host := range hosts {
			if host != at[id] && load[host] == 0 && load[onto] > 1 {
				return crowding{id, onto, host}, true
			}
		}
	}
	return crowding{}, false
}

// byPriority lists hosts from the most preferred down, and equals by name.
func byPriority(priorities map[string]int) []string {
	hosts := slices.Sorted(maps.Keys(priorities))
	slices.SortStableFunc(hosts, func(a, b string) int { return cmp.Compare(priorities[b], priorities[a]) })
	return hosts
}
