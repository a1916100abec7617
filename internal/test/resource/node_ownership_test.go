package resource

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAStrangerWithOurIDIsNeverTouched(t *testing.T) {
	sim, ws := start(t)
	ws.Write(single(shared, static, `vm_id = 120`)).Apply()
	ws.Write(single(shared, static, `vm_id = 120`, `memory_mib = 4096`)).Plan()
	description := sim.API.VM(120).Config["description"]
	sim.API.DeleteVM(120)
	// Even one that has our name and a copy of our mark.
	stranger := sim.API.Clone(9001, 120, "n-1", "description="+description)
	state := ws.ReadFile("terraform.tfstate")

	writes := sim.WritesDuring(func() {
		ws.Try("apply", testenv.PlanFile).ExpectError("The VM of n-1 is gone")
		ws.Destroy("-refresh=false").ExpectWarning("VM 120 is no longer ours")
		ws.WriteFile("terraform.tfstate", state)
		ws.Plan().ExpectActions(map[string]string{one: "create"}).ExpectWarning("VM 120 is no longer ours")
	})
	expect.Equal(t, "the number of writes", len(writes), 0)
	sim.API.Configure(120, "description=mine")
	stranger = sim.API.VM(stranger.ID)
	ws.Try("apply").ExpectError("The id 120 is taken", "vm_id")
	expect.Equal(t, "the stranger being unchanged", maps.Equal(sim.API.VM(120).Config, stranger.Config), true)
}

func TestAContainerWithOurIDIsNeverTouched(t *testing.T) {
	_, ws := start(t)
	ws.Write(single(shared, static, `vm_id = 120`)).Apply()
	later := testenv.Start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Containers = []pvesim.Container{{ID: 120, Host: "pve1", Name: "n-1", MemoryMiB: 512}}
	}))
	maps.Copy(ws.Env, later.Env())
	// The second simulator stands for the first at a later time.
	_, accept, _ := strings.Cut(ws.Try("plan").ExpectError("PVE_ACCEPT_PROXMOX=").String(), "PVE_ACCEPT_PROXMOX=")
	ws.Env["PVE_ACCEPT_PROXMOX"], _, _ = strings.Cut(accept, ".")
	writes := later.WritesDuring(func() { ws.Destroy("-refresh=false").ExpectWarning("a container") })
	expect.Equal(t, "the number of writes", len(writes), 0)
}

func TestAnUnreachableOrInvisibleVMIsNotGone(t *testing.T) {
	sim, ws := start(t, testenv.WithPoolToken("k8s"))
	ws.Env["PVE_API_TOKEN"], ws.Env["PVE_REGION"] = sim.TokenOf("k8s"), "lab"
	ws.Write(single(local, static, `vm_id = 120`, `pool = "k8s"`, `hosts = ["pve2"]`, `cloud_init = { user_data = "#cloud-config\n{}\n" }`)).Apply()

	sim.API.Do("PUT", "/pools", "poolid=k8s", "vms=120", "delete=1")
	ws.ExpectEmptyPlan().ExpectWarning("VM 120 is not visible", "VM.Audit")
	sim.API.Do("PUT", "/pools", "poolid=k8s", "vms=120")

	sim.TakeDown("pve2")
	ws.ExpectEmptyPlan().ExpectWarning("The host of VM 120 is down", "keeps its last known state")
	ws.Try("destroy").ExpectError("The host of VM 120 is down")
	sim.BringUp("pve2")

	sim.API.DeleteVM(120)
	ws.Plan().ExpectActions(map[string]string{one: "create"}).ExpectWarning("deleted outside Terraform", "kubectl delete node n-1")
}

func TestAFailedCreateIsTaintedAndAFailedDestroyStaysInState(t *testing.T) {
	sim, ws := start(t)
	sim.Inject(pvesim.Fault{Path: "resize$", Times: 1, FailTask: "no space left"})
	ws.Write(single(shared, static, `vm_id = 120`, `disk_gib = 8`, `protection = true`)).Try("apply").ExpectError("growing scsi0", "no space left")
	expect.Equal(t, "tainted", ws.Resource(one).Tainted, true)
	sim.Inject(pvesim.Fault{Method: http.MethodDelete, Path: "/qemu/120$", Times: 1, Status: http.StatusOK, Message: "OK"})
	ws.Try("destroy").ExpectError("VM 120 is still there")
	expect.Same(t, "the resources", ws.Addresses(), one)
	ws.Apply()
	expect.Same(t, "the VMs", sim.API.VMNames(), "n-1")
	expect.Equal(t, "the protection", sim.API.VMNamed("n-1").Config["protection"], "1")
}

// interruptClone presses Ctrl-C while the clone meets a fault.
func interruptClone(t *testing.T, sim *testenv.Sim, ws *testenv.Workspace, fault pvesim.Fault) {
	t.Helper()
	arrived := make(chan struct{})
	fault.Method, fault.Path, fault.Times, fault.After = http.MethodPost, "/clone$", 1, func() { close(arrived) }
	sim.Inject(fault)
	apply := ws.Write(single(shared, static, `vm_id = 120`)).Start("apply")
	awaitOrFail(t, apply, arrived)
	apply.Interrupt()
	apply.Wait()
	expect.Equal(t, "being tainted", ws.Resource(one).Tainted, true)
}

func TestADestroyFindsTheVMOfAnInterruptedClone(t *testing.T) {
	sim, ws := start(t)
	release := make(chan struct{})
	interruptClone(t, sim, ws, pvesim.Fault{HoldTaskMidway: release})
	// The clone ends only once the destroy waits for it.
	sim.Inject(pvesim.Fault{Path: "qmclone.*/status$", Times: 1, Before: func() { close(release) }})
	ws.Destroy()
	expect.Same(t, "what is left", append(sim.API.VMNames(), leftovers(sim)...))
}

func TestADestroySparesAStrangerWithTheIDOfAnInterruptedClone(t *testing.T) {
	sim, ws := start(t)
	release := make(chan struct{})
	interruptClone(t, sim, ws, pvesim.Fault{HoldTask: release, FailTask: "no space left"})
	sim.API.Clone(9000, 120, "stranger")
	close(release)
	ws.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames(), "stranger")
}
