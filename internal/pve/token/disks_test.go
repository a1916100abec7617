package token

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/pve/mark"
)

func TestDisksAreGrantedOnlyWherePodsRun(t *testing.T) {
	plane, worker := candidate{role: mark.ControlPlane, inPool: true}, candidate{role: mark.Worker, inPool: true}
	stranger := candidate{inPool: true}
	for name, c := range map[string]struct {
		disks    Disks
		onAllVMs bool
		vms      []candidate
		want     string // narrow, granted, provisional, withdrawn
	}{
		"workers":                        {OnWorkers, true, []candidate{plane, worker, stranger}, "{true [1] [] [0]}"},
		"schedulable control planes":     {OnNodes, true, []candidate{plane, worker, stranger}, "{true [0 1] [] []}"},
		"no workers yet":                 {OnWorkers, false, []candidate{plane}, "{true [] [] []}"},
		"default with both roles":        {"", true, []candidate{plane, worker}, "{true [1] [] [0]}"},
		"default without workers":        {"", true, []candidate{plane, stranger}, "{false [] [] []}"},
		"default without control planes": {"", true, []candidate{worker, stranger}, "{false [] [] []}"},
		"default stays narrow":           {"", false, []candidate{{role: mark.Worker, granted: true}, {unreadable: true, inPool: true}}, "{true [0] [] []}"},
		"a worker of another pool":       {OnWorkers, true, []candidate{{role: mark.Worker}}, "{true [] [] []}"},
		"attached volumes":               {OnWorkers, true, []candidate{{role: mark.ControlPlane, inPool: true, hasVolumes: true}}, "{true [0] [0] []}"},
		"volumes alone grant nothing":    {OnWorkers, false, []candidate{{inPool: true, hasVolumes: true}}, "{true [] [] []}"},
		"volumes detached since":         {OnWorkers, false, []candidate{{role: mark.ControlPlane, granted: true}}, "{true [] [] [0]}"},
		"a host that is down":            {OnWorkers, true, []candidate{{inPool: true, unreadable: true}}, "{true [0] [0] []}"},
		"a VM that is gone":              {OnWorkers, false, []candidate{{granted: true, unlisted: true}}, "{true [] [] []}"},
	} {
		candidates := map[int]candidate{}
		for id, vm := range c.vms {
			candidates[id] = vm
		}
		if got := fmt.Sprint(decideDisks(c.disks, c.onAllVMs, candidates)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
