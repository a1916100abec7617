package module

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// startBare is a Proxmox as it was installed, and a workspace whose token has no privilege.
func startBare(t *testing.T, options ...testenv.Option) *world {
	w := start(t, append(options, testenv.WithBareToken(), testenv.WithStockStorage())...)
	w.ws.Env["PVE_API_TOKEN"] = w.Token(testenv.BareToken)
	return w
}

func TestThePlansCommandsTakeABareTokenThroughTheDemo(t *testing.T) {
	t.Parallel()
	w := startBare(t)
	w.ws.Env["TF_VAR_kubeconfig"], w.ws.Env["TF_VAR_workers"] = w.KubeconfigFile(), "1"
	w.ws.UseExample("demo", override("cluster", "control_plane = { count = 1 }")).ApplyPastingGrants(w.Sim)
	expect.Same(t, "Nodes", w.k.NodeNames(), "demo-cp-1", "demo-general-1")
}

func TestThePlansCommandsAreEnoughToHearOfAFailedBootstrapButNotToMoveANode(t *testing.T) {
	t.Parallel()
	w := startBare(t)
	with := func(pool ...string) *testenv.Workspace {
		return w.ws.Write(call(staticCluster, w.loopback(), `control_plane = { count = 1 }`, `rollout = { replace = true }`, workers("1", pool...)))
	}
	with().AddModule().Run("get")
	for range 2 {
		w.RunPrintedGrants(w.ws.Try("plan"))
	}
	// Static addresses need the guest agent for nothing else. Nor are lost answers taken for a bootstrap that has ended.
	w.Inject(pvesim.Fault{Path: "get-osinfo", Times: 2, Status: 500, Message: "QEMU guest agent is not running"})
	w.SetGuestBehaviour("prod-cp-1", pvesim.GuestBehaviour{Bootstrap: pvesim.BootstrapBehaviour{Failure: "kubeadm init failed.", Registers: true}})
	failed := w.ws.Try("apply")
	vm := w.API.VMNamed("prod-cp-1")
	failed.ExpectError("The bootstrap of prod-cp-1 failed", fmt.Sprintf("VM %d on %s", vm.ID, vm.Host), "kubeadm init failed.")
	w.SetGuestBehaviour("prod-cp-1", pvesim.GuestBehaviour{})
	w.ws.Apply()
	expect.Equal(t, "its successor initialised", w.initialised("prod-cp-1"), true)
	before := w.guest("prod-w-1").UUID

	// A targeted run leaves out the data source that raises the module's one error.
	target := "-target=" + worker("prod-w-1")
	with(`storage = "local-lvm"`).Try("apply", target).ExpectError("may not create prod-w-1", "pveum")
	w.ws.Run("taint", worker("prod-w-1"))
	w.ws.Try("apply", target).ExpectError("may not create prod-w-1", "pveum")
	expect.Equal(t, "the worker's VM", w.guest("prod-w-1").UUID, before)
}
