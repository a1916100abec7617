package nodevm_test

import (
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/testenv/wait"
)

func TestCopiesOntoAStorageKeepToTheirBound(t *testing.T) {
	t.Parallel()
	for provider, bound := range map[string]int{"": 4, "copies_per_storage = 1": 1, "copies_per_storage = 6": 6} {
		t.Run(provider, func(t *testing.T) {
			sim, ws := start(t)
			ws.Write("provider \"pve\" {\n" + provider + "\n}\n" + group("w", 7, shared, noWait))
			release := make(chan struct{})
			sim.Inject(pvesim.Fault{Path: "clone$", HoldTaskMidway: release})
			count := func(part string) int {
				return len(slices.DeleteFunc(sim.Requests(), func(r pvesim.Request) bool { return !strings.Contains(r.Path, part) }))
			}
			running := ws.Start("apply")
			wait.For(t, "the clones to be polled a while", func() bool { return count("/clone") >= bound && count(":qmclone:") > 10*bound })
			equal(t, "the number of clones in flight", count("/clone"), bound)
			close(release)
			running.Wait()
			equal(t, "the number of VMs", len(sim.API.VMNames()), 7)
		})
	}
}
