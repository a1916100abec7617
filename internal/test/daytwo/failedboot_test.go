package daytwo

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/guestreport"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// reporting is bootstrapped, with user data that names the program with which a guest reports a failure.
func reporting(version string) string {
	return strings.Replace(bootstrapped(version), "runcmd: [", "runcmd: ["+guestreport.Directory+"report.py, ", 1)
}

func (w *world) bootstraps(name string, b pvesim.BootstrapBehaviour) {
	w.SetGuestBehaviour(name, pvesim.GuestBehaviour{Bootstrap: b})
}

func (w *world) timesAsked(name string) int {
	path := fmt.Sprintf("/qemu/%d/agent/get-osinfo", w.API.VMNamed(name).ID)
	return len(where(w.Requests(), func(r pvesim.Request) bool { return strings.HasSuffix(r.Path, path) }))
}

// expectFailure applies, and wants the guest's own words. It then lets the next bootstrap succeed.
func (w *world) expectFailure(name string, b pvesim.BootstrapBehaviour) {
	w.t.Helper()
	w.bootstraps(name, b)
	result := w.direct.TryApply()
	vm := w.API.VMNamed(name)
	result.ExpectError(append([]string{"The bootstrap of " + name + " failed", fmt.Sprintf("VM %d on %s", vm.ID, vm.Host), b.Failure}, b.Log...)...)
	w.bootstraps(name, pvesim.BootstrapBehaviour{})
}

func TestAFailedBootstrapStopsTheApplyAndTheNextApplyRepairsIt(t *testing.T) {
	w := start(t)
	w.direct.ExternalEtcd = true
	write := func(workerVersion string) {
		w.direct.Want(planeSpecs(1, installsAndReports("1.34.3")), workerSpecs(1, mayRebuild, installsAndReports(workerVersion)))
	}
	deadInit := pvesim.BootstrapBehaviour{Failure: "kubeadm init failed.", Registers: true, Log: []string{"error: 100% of the wait is over", "exit status 1"}}
	deadMirror := pvesim.BootstrapBehaviour{Failure: "Cannot install qemu-guest-agent.", BeforeAgent: true, Log: []string{"E: Unable to locate package"}}

	write("1.34.2")
	w.direct.Target("cp-0")
	w.expectFailure("cp-0", deadInit)
	w.direct.Target("cp-0").Apply()
	w.expectFailure("w-0", deadMirror)
	boots := w.power.bootsOf("cp-0")
	expect.Equal(t, "the failed control plane is kept", boots[len(boots)-1].UUID == boots[0].UUID, false)
	w.expectInitialiser("cp-0")

	// A guest that is still trying holds the apply, although its Node is Ready.
	w.bootstraps("w-0", pvesim.BootstrapBehaviour{Running: true, Registers: true})
	running := w.direct.StartApply()
	w.k.AwaitReady("w-0")
	asked := w.timesAsked("w-0")
	await.For(t, "the provider to go on asking", func() bool { return w.timesAsked("w-0") > asked+2 })
	w.bootstraps("w-0", pvesim.BootstrapBehaviour{})
	(<-running).ExpectSuccess()

	write("1.34.3")
	w.expectFailure("w-0", pvesim.BootstrapBehaviour{Failure: "Cannot join the cluster.", Registers: true})
	before := len(w.power.bootsOf("w-0"))
	w.direct.Apply()
	w.expectBoots(before+1, "w-0")
	w.expectBoots(len(boots), "cp-0")
	w.direct.ExpectEmptyPlan()
}
