package trouble_test

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

// interruptWhen runs a command that would never end, and presses Ctrl-C once it is stuck.
func interruptWhen(t *testing.T, ws *testenv.Workspace, command string, stuck func() bool) *testenv.Result {
	t.Helper()
	run := ws.Start(command)
	await.For(t, "the "+command+" to get stuck", stuck)
	pressed := time.Now()
	run.Interrupt()
	result := run.Wait()
	t.Logf("the %s ended %s after Ctrl-C", command, time.Since(pressed).Round(time.Millisecond))
	return result
}

// arrived adds the fault for one request, and tells whether that has come.
func arrived(sim *testenv.Sim, fault pvesim.Fault) func() bool {
	var came atomic.Bool
	fault.Times, fault.Before = 1, func() { came.Store(true) }
	sim.Inject(fault)
	return came.Load
}

func TestCtrlCDuringACloneSavesItsVMAndLeavesNoTwin(t *testing.T) {
	t.Parallel()
	sim, held := testenv.Start(t), make(chan struct{})
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/clone$", Times: 1, HoldTaskMidway: held})
	ws := reattach.Provider(t, sim.Workspace(t)).Write(worker("vm_id = 700"))
	interruptWhen(t, ws, "apply", arrived(sim, pvesim.Fault{Path: ":qmclone:"})).
		ExpectError(workerAddress, "was interrupted").ExpectWarning("may still be running", "VM 700")
	if saved := ws.Resource(workerAddress); !saved.Tainted || saved.Get("vm_id").Int() != 700 {
		t.Error("the state does not hold VM 700 as tainted")
	}
	close(held)
	ws.Apply()
	wantVMs(t, sim, "w")
}

func TestCtrlCDuringTheWaitForAGuestSavesItsVM(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	sim.SetGuestBehaviour("w", pvesim.GuestBehaviour{NeverBoots: true})
	ws := reattach.Provider(t, sim.Workspace(t)).Write(worker(`wait_for = "address"`))
	interruptWhen(t, ws, "apply", arrived(sim, pvesim.Fault{Path: "/agent/"})).ExpectError(workerAddress, "was interrupted")
	if saved, id := ws.Resource(workerAddress), sim.API.VMNamed("w").ID; !saved.Tainted || saved.Get("vm_id").Int() != id {
		t.Errorf("the state does not hold VM %d as tainted", id)
	}
}

func TestCtrlCDuringUploadsSavesTheVMAndLeavesNoFile(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	before := sim.API.Volumes("pve1", "local")
	ws := reattach.Provider(t, sim.Workspace(t)).Write(diskTemplate + worker(`hosts = ["pve1"]`, `cloud_init = { user_data = "#!/bin/sh\n" }`))
	writeDisk(ws)
	upload := pvesim.Fault{Method: http.MethodPost, Path: "/upload$", Hold: make(chan struct{})}
	first, second := arrived(sim, upload), arrived(sim, upload)
	interruptWhen(t, ws, "apply", func() bool { return first() && second() }).ExpectError(workerAddress).ExpectError("pve_k8s_template.t")
	if id := sim.API.VMNamed("w").ID; ws.Resource(workerAddress).Get("vm_id").Int() != id {
		t.Errorf("the state lacks VM %d", id)
	}
	ws.Apply()
	wantVMs(t, sim, "w")
	if after := sim.API.Volumes("pve1", "local"); !slices.Equal(after, before) {
		t.Errorf("the storage holds %q, and held %q", after, before)
	}
}

func TestCtrlCDuringADrainKeepsTheNodeInServiceAndInState(t *testing.T) {
	t.Parallel()
	k := kubeenv.Start(t)
	sim := testenv.Start(t, testenv.WithKubernetes(k))
	ws := reattach.Provider(t, sim.Workspace(t)).Write(worker())
	ws.Apply()
	k.AwaitReady("w")
	k.Deployment("db", 1)
	k.Budget("db", 1)
	ws.Write("")
	interruptWhen(t, ws, "apply", func() bool { return k.Node("w").Spec.Unschedulable }).ExpectError("Cannot delete the node w", "was interrupted")
	if k.Node("w").Spec.Unschedulable || sim.API.VMNamed("w").Status != "running" {
		t.Error("the node is cordoned or off")
	}
	ws.Resource(workerAddress)
}
