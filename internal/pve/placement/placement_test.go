package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestChoiceFitsAndKeepsNodesApart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		hosts := make([]Host, 1+random.IntN(6))
		for i := range hosts {
			hosts[i] = Host{
				Name: fmt.Sprint("pve", i), MemoryMiB: 1024 * (1 + random.Int64N(32)), CommittedMiB: 1024 * random.Int64N(32),
				GroupMembers: random.IntN(3), ControlPlanes: random.IntN(2),
			}
			if random.IntN(5) == 0 {
				hosts[i].Obstacle = "offline"
			}
		}
		r := Request{1024 * (1 + random.Int64N(8)), random.IntN(2) == 0, 50 * random.Int64N(2)}
		room := func(h Host) bool {
			return h.Obstacle == "" && (h.CommittedMiB+r.MemoryMiB)*100 <= h.MemoryMiB*(100+r.OvercommitPercent)
		}
		chosen, err := Choose(hosts, r)
		if (err == nil) != slices.ContainsFunc(hosts, room) || err == nil && !room(chosen) {
			t.Fatalf("%+v on %+v: chose %+v, %v", r, hosts, chosen, err)
		}
		for _, other := range hosts {
			sharesNeedlessly := r.ControlPlane && other.ControlPlanes < chosen.ControlPlanes
			stacks := !r.ControlPlane && other.GroupMembers < chosen.GroupMembers
			if room(other) && (sharesNeedlessly || stacks) {
				t.Fatalf("%+v: chose %+v over %+v", r, chosen, other)
			}
		}
	}
}

func TestNoRoomGivesEachHostsFigures(t *testing.T) {
	_, err := Choose([]Host{{Name: "a", MemoryMiB: 4096, CommittedMiB: 3072}, {Name: "b", Obstacle: "offline"}}, Request{MemoryMiB: 2048})
	for _, want := range []string{"a: 4096 MiB in all, 3072 MiB committed, 1024 MiB free", "b: offline"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v lacks %q", err, want)
		}
	}
}

func TestIDsCoverTheRangeExceptTheCSIOwner(t *testing.T) {
	for offset := range 7 {
		got := slices.Sorted(IDRange{9997, 10001}.IDs(offset))
		if want := []int{9997, 9998, 10000, 10001}; !slices.Equal(got, want) {
			t.Errorf("offset %d: %v", offset, got)
		}
	}
}
