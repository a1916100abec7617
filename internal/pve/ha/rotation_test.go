package ha

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomCluster(r *rand.Rand) ([]string, map[int]string) {
	hosts := make([]string, 2+r.IntN(7))
	for i := range hosts {
		hosts[i] = fmt.Sprintf("pve%d", i+1)
	}
	at := map[int]string{}
	for range 1 + r.IntN(12) {
		at[100+r.IntN(900)] = hosts[r.IntN(len(hosts))]
	}
	return hosts, at
}

// fail does what the HA manager does: the host's VMs go to the best host that is left.
func fail(failed string, at map[int]string, orders map[int][]string) (load map[string]int, receivers []string) {
	load = map[string]int{}
	for id, host := range at {
		if host == failed {
			host = slices.DeleteFunc(slices.Clone(orders[id]), func(h string) bool { return h == failed })[0]
			receivers = append(receivers, host)
		}
		load[host]++
	}
	return load, receivers
}

func TestNoFailurePushesSurvivorsTogetherNeedlessly(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 8))
	for range 3000 {
		hosts, at := randomCluster(r)
		orders := rotate(hosts, at, nil)
		for id, host := range at {
			if orders[id][0] != host || !slices.Equal(slices.Sorted(slices.Values(orders[id])), hosts) {
				t.Fatalf("VM %d on %s has the order %v of %v", id, host, orders[id], hosts)
			}
		}
		for _, failed := range hosts {
			load, receivers := fail(failed, at, orders)
			for _, receiver := range receivers {
				for _, other := range hosts {
					if other != failed && load[receiver] > load[other]+1 {
						t.Fatalf("with %v and %v, losing %s leaves %v: %s was emptier than %s", at, orders, failed, load, other, receiver)
					}
				}
			}
		}
		if c, crowded := findCrowding(hosts, at, orders); crowded {
			t.Fatalf("the fresh orders %v for %v are reported as %+v", orders, at, c)
		}
	}
}

func TestANewcomerChangesNoOtherOrderAndTakesTheEmptiestRefuge(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 2))
	for range 3000 {
		hosts, at := randomCluster(r)
		before := rotate(hosts, at, nil)
		home := hosts[r.IntN(len(hosts))]
		load, _ := fail(home, at, before)
		at[1000] = home
		after := rotate(hosts, at, before)
		for _, host := range after[1000][1:] {
			if load[host] < load[after[1000][1]] {
				t.Fatalf("the newcomer has the order %v, where the loads are %v", after[1000], load)
			}
		}
		if delete(after, 1000); !maps.EqualFunc(before, after, slices.Equal) {
			t.Fatalf("%v became %v", before, after)
		}
	}
}

func TestTheFirstMarkFormatStillOpens(t *testing.T) {
	m := parseMark("ask Ana first. pve-k8s/v1 ha=prod-cp&claim=abc&vm=101&order=pve2.pve-3&later=1 thanks")
	if m.group != "prod-cp" || m.claim != "abc" || m.vm != 101 || !slices.Equal(m.order, []string{"pve2", "pve-3"}) {
		t.Errorf("the mark reads as %+v", m)
	}
}
