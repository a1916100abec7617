package nodevm_test

import (
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestCopiesOntoAStorageKeepToTheirBoundWhichALockTimeoutHalves(t *testing.T) {
	sim, ws := start(t)
	ws.Write("provider \"pve\" {\ncopies_per_storage = 4\n}\n" + group("w", 8, shared, noWait))
	doomed, first, rest := make(chan struct{}), make(chan struct{}), make(chan struct{})
	// Held, or it could halve the bound before the other three have their turns.
	sim.Inject(pvesim.Fault{Path: "clone$", Times: 1, HoldTaskMidway: doomed, FailTask: "clone failed: cfs-lock 'storage-ceph-vm' error: got lock request timeout"})
	sim.Inject(pvesim.Fault{Path: "clone$", Times: 4, HoldTaskMidway: first})
	sim.Inject(pvesim.Fault{Path: "clone$", HoldTaskMidway: rest})
	count := func(part string) int {
		return len(slices.DeleteFunc(sim.Requests(), func(r pvesim.Request) bool { return !strings.Contains(r.Path, part) }))
	}
	expectClones := func(want int) {
		t.Helper()
		await.For(t, "the clones to be asked for", func() bool { return count("/clone") >= want })
		polls := count(":qmclone:")
		await.For(t, "the clones to be polled a while", func() bool { return count(":qmclone:") > polls+16 })
		expect.Equal(t, "the number of clones asked for", count("/clone"), want)
	}

	running := ws.Start("apply")
	expectClones(4)
	close(doomed)
	expectClones(4 + 1)
	close(first)
	expectClones(4 + 1 + 2)
	close(rest)
	running.Wait().ExpectSuccess()
	expect.Equal(t, "the number of VMs", len(sim.API.VMNames()), 8)
}
