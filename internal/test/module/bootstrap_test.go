package module

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func (w *world) bootstraps(name string, b pvesim.BootstrapBehaviour) {
	w.SetGuestBehaviour(name, pvesim.GuestBehaviour{Bootstrap: b})
}

func (w *world) timesAsked(name string) (times int) {
	path := fmt.Sprintf("/qemu/%d/agent/get-osinfo", w.API.VMNamed(name).ID)
	for _, request := range w.Requests() {
		if strings.HasSuffix(request.Path, path) {
			times++
		}
	}
	return times
}

// expectFailure applies, and wants the guest's own words. It then lets the next bootstrap succeed.
func (w *world) expectFailure(name string, b pvesim.BootstrapBehaviour) {
	w.t.Helper()
	w.bootstraps(name, b)
	result := w.ws.Try("apply")
	vm := w.API.VMNamed(name)
	result.ExpectError(append([]string{"The bootstrap of " + name + " failed", fmt.Sprintf("VM %d on %s", vm.ID, vm.Host), b.Failure}, b.Log...)...)
	w.bootstraps(name, pvesim.BootstrapBehaviour{})
}

func TestAFailedBootstrapStopsTheApplyAndTheNextApplyRepairsIt(t *testing.T) {
	t.Parallel()
	w := start(t)
	lone := []string{staticCluster, w.loopback(), `control_plane = { count = 1 }`, `rollout = { rebuild = true }`}
	w.ws.AddModule().Write(call(append(lone, `worker_pools = { a = { count = 1, address_block = 1 } }`)...)).Run("get")
	deadInit := pvesim.BootstrapBehaviour{Failure: "kubeadm init failed.", Registers: true, Log: []string{"error: 100% of the wait is over", "exit status 1"}}
	deadMirror := pvesim.BootstrapBehaviour{Failure: "Cannot install qemu-guest-agent.", BeforeAgent: true, Log: []string{"E: Unable to locate package"}}

	w.expectFailure("prod-cp-1", deadInit)
	failed := w.guest("prod-cp-1")
	w.expectFailure("prod-a-1", deadMirror)
	expect.Equal(t, "the failed control plane is kept", w.guest("prod-cp-1").UUID == failed.UUID, false)
	expect.Equal(t, "its successor initialises", bytes.Contains(w.guest("prod-cp-1").MetaData, []byte("cluster-init")), true)

	// A guest that is still trying holds the apply, although its Node is Ready.
	w.bootstraps("prod-a-1", pvesim.BootstrapBehaviour{Running: true, Registers: true})
	running := w.ws.Start("apply")
	w.k.AwaitReady("prod-a-1")
	asked := w.timesAsked("prod-a-1")
	await.For(t, "the provider to go on asking", func() bool { return w.timesAsked("prod-a-1") > asked+2 })
	w.bootstraps("prod-a-1", pvesim.BootstrapBehaviour{})
	running.Wait().ExpectSuccess()

	w.ws.Write(call(append(lone, `worker_pools = { a = { count = 1, address_block = 1, labels = { new = "yes" } } }`)...))
	w.expectFailure("prod-a-1", pvesim.BootstrapBehaviour{Failure: "Cannot join the cluster.", Registers: true})
	boots, _ := w.during(func() { w.ws.Apply() })
	expect.Same(t, "the nodes that are rebuilt again", boots, "prod-a-1")
	w.ws.ExpectEmptyPlan()
}

// Static addresses need the guest agent for nothing else.
func TestThePlansCommandsAreEnoughToHearOfAFailedBootstrap(t *testing.T) {
	t.Parallel()
	w := startBare(t)
	w.ws.AddModule().Write(call(staticCluster, w.loopback(), `control_plane = { count = 1 }`)).Run("get")
	for range 2 {
		w.RunPrintedGrants(&testenv.Result{Errors: w.ws.Try("plan").Errors})
	}
	// Nor are lost answers taken for a bootstrap that has ended.
	w.Inject(pvesim.Fault{Path: "get-osinfo", Times: 2, Status: 500, Message: "QEMU guest agent is not running"})
	w.expectFailure("prod-cp-1", pvesim.BootstrapBehaviour{Failure: "kubeadm init failed.", Registers: true})
}
