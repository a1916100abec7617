package daytwo

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// failHAStop leaves a VM running in the error state: HA cannot stop it while a snapshot has it locked.
func (w *world) failHAStop(name string) {
	w.t.Helper()
	w.awaitHA(name, "started")
	vm, release := w.API.VMNamed(name), make(chan struct{})
	w.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/snapshot$", Times: 1, HoldTaskMidway: release, FailTask: "no space left"})
	if err := w.API.Try(nil, http.MethodPost, vm.Path()+"/snapshot", "snapname=held"); err != nil {
		w.t.Fatal(err)
	}
	await.For(w.t, "the snapshot's lock", func() bool { return w.API.VM(vm.ID).Config["lock"] != "" })
	w.API.Power(vm.ID, "stop")
	w.awaitHA(name, "error")
	close(release)
	await.For(w.t, "the lock to go", func() bool { return w.API.VM(vm.ID).Config["lock"] == "" })
}

func TestANodeInHAsErrorStateStillRollsAndGoes(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		w := newWorld(t, release, testenv.WithPoolToken("k8s"))
		w.direct.Want(workerSpecs(1, inPool)).Apply()
		w.addToHA("w-0")
		w.failHAStop("w-0")
		w.direct.ExpectEmptyPlan().ExpectWarning("HA has given up on w-0")
		w.direct.Want(workerSpecs(1, inPool, mayRebuild, runs("two"))).Apply().ExpectWarning("HA error", "was cleared")
		w.expectRebuilt("two", "w-0")
		w.expectHA("w-0", "running", "started")

		w.failHAStop("w-0")
		w.direct.Token = w.TokenOf("k8s")
		w.direct.TryDestroy().ExpectError("Sys.Console", "ha-manager set "+w.sid("w-0")+" --state disabled")
		w.expectInService("w-0")
		w.direct.Token = w.AdminToken()
		w.direct.Destroy()
		w.expectNoLeftovers()
	})
}

func TestAStartThatHAGivesUpOnFailsTheApply(t *testing.T) {
	w := start(t)
	w.direct.Want(workerSpecs(2, stopped)).Apply()
	w.addToHA("w-0", "state=disabled", "max_relocate=0", "max_restart=0")
	w.addToHA("w-1", "state=disabled")
	w.direct.Want(workerSpecs(2, stopped, moreMemory)).Apply()
	w.expectHA("w-0", "stopped", "disabled")

	id := w.API.VMNamed("w-0").ID
	w.API.Configure(id, "sockets=4", "cores=128")
	w.direct.Want(workerSpecs(1, moreMemory)).TryApply().ExpectError("HA could not start VM")
	expect.Same(t, "the VMs", w.API.VMNames(), "w-0")

	w.API.Configure(id, "sockets=1", "cores=2")
	w.direct.Apply().ExpectWarning("was cleared")
	w.expectHA("w-0", "running", "started")
}
