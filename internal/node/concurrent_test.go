package node_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/placement"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// startApply applies in the background.
func startApply(s *nodes.State, desired ...spec.Node) <-chan *inprocess.Result {
	result := make(chan *inprocess.Result, 1)
	go func() { result <- s.TryApply(desired...) }()
	return result
}

func TestCreatesFromTwoStatesNeverCollide(t *testing.T) {
	sim, first := start(t, testenv.WithTaskTime(100*time.Millisecond))
	second := nodes.NewState(t, sim)
	ids := func(n *spec.Node) { n.IDRange = &placement.IDRange{From: 9990, To: 10010} }
	a, b := group("a", 8, noWait, ids), group("b", 8, noWait, ids, from(localTemplate))
	running := startApply(first, a...)
	second.Apply(b...)
	(<-running).ExpectSuccess()
	expect.Equal(t, "the number of VMs", len(sim.API.VMs()), 16)
	for s, desired := range map[*nodes.State][]spec.Node{first: a, second: b} {
		for _, n := range desired {
			vm := sim.API.VM(s.Node(n.Name).ID)
			expect.Equal(t, "the VM of "+n.Name, vm.Name, n.Name)
			expect.Equal(t, "being the CSI driver's id", vm.ID == 9999, false)
		}
	}
}

func TestLockTimeoutsAreRetriedAndWarningsShown(t *testing.T) {
	sim, s := start(t)
	sim.Inject(pvesim.Fault{Path: "clone$", Times: 2, FailTask: "clone failed: cfs-lock 'storage-ceph-vm' error: got lock request timeout"})
	sim.Inject(pvesim.Fault{Method: "PUT", Path: "config$", Times: 2, Status: 500, Message: "can't lock file '/var/lock/qemu-server/lock-1.conf' - got timeout"})
	sim.Inject(pvesim.Fault{Path: "status/start$", Times: 1, TaskWarnings: []string{"the EFI disk is old"}})
	s.Apply(group("w", 6, noWait)...).ExpectWarning("the EFI disk is old")
	expect.Equal(t, "the number of VMs", len(sim.API.VMs()), 6)
}

func TestCopiesOntoAStorageKeepToTheirBoundWhichALockTimeoutHalves(t *testing.T) {
	sim, s := start(t)
	s.CopiesPerStorage = 4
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

	running := startApply(s, group("w", 8, noWait)...)
	expectClones(4)
	close(doomed)
	expectClones(4 + 1)
	close(first)
	expectClones(4 + 1 + 2)
	close(rest)
	(<-running).ExpectSuccess()
	expect.Equal(t, "the number of VMs", len(sim.API.VMNames()), 8)
}
