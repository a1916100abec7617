package nodevm_test

import (
	"maps"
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

func TestAFinishedNamesakeStopsTheCreateWithItsImportBlock(t *testing.T) {
	sim, ws := start(t)
	ws.Write(single(shared, static, `vm_id = 120`)).Apply()
	sim.Workspace(t).Write(single(shared, static)).Try("apply").ExpectError("Node n-1 already exists", "import {", `id = "120"`)
	ws.Write(single(shared, static, `lifecycle { create_before_destroy = true }`)).Try("apply", "-replace="+one).ExpectError("Node n-1 already exists")
	expect.Same(t, "the VMs", sim.API.VMNames(), "n-1")
	expect.Equal(t, "the VM", sim.API.VM(120).Status, "running")
}

func TestANamesakeThatMigratesWhileItIsLookedForIsFound(t *testing.T) {
	sim, ws := start(t)
	ws.Write(single(shared, static, `vm_id = 120`, `hosts = ["pve1"]`)).Apply()
	other := sim.Workspace(t).Write(single(shared, static))
	other.Plan()
	// An apply looks twice: in its own plan, and in the create.
	sim.Inject(pvesim.Fault{Method: "GET", Path: "^/nodes/pve1/qemu/120/", Times: 1, Before: func() {
		sim.API.Migrate(120, "pve2")
		sim.Inject(pvesim.Fault{Method: "GET", Path: "^/nodes/pve2/qemu/120/", Times: 1, Before: func() { sim.API.Migrate(120, "pve3") }})
	}})
	other.Try("apply", testenv.PlanFile).ExpectError("Node n-1 already exists")
	expect.Equal(t, "its host", sim.API.VM(120).Host, "pve3")
	expect.Same(t, "the VMs", sim.API.VMNames(), "n-1")
}

func TestAKilledCreateIsResumedWithoutATwin(t *testing.T) {
	t.Parallel()
	for _, at := range []string{"clone$", "migrate$", "content/", "status/start$"} {
		t.Run(at, func(t *testing.T) {
			sim, ws := start(t)
			ws.Write(single(local, static, `hosts = ["pve2"]`, `disk_gib = 8`, `protection = false`, `cloud_init = { user_data = "#cloud-config\nruncmd: [join]\n" }`))
			reached, release := make(chan struct{}), make(chan struct{})
			sim.Inject(pvesim.Fault{Path: at, Times: 1, Before: func() { close(reached) }, HoldTask: release})
			running := ws.Start("apply")
			<-reached
			running.Kill()
			running.Wait()
			// The task that was in flight ends while the next apply is already looking.
			sim.Inject(pvesim.Fault{Path: "/tasks$", Times: 1, Before: func() { close(release) }})

			ws.Apply()
			expect.Same(t, "the VMs", sim.API.VMNames(), "n-1")
			vm := sim.API.VMNamed("n-1")
			guest, _ := sim.Guest(vm.ID)
			expect.Contains(t, "the user data", string(guest.UserData), "join")
			expect.Equal(t, "the host and disk", vm.Host+" "+vm.Option("scsi0", "size"), "pve2 8G")
			expect.Equal(t, "the number of volumes", len(leftovers(sim)), 2)
			ws.ExpectEmptyPlan()
		})
	}
}

func TestALostCloneReplyMakesNoTwin(t *testing.T) {
	sim, ws := start(t)
	sim.Inject(pvesim.Fault{Path: "clone$", Times: 1, DropReply: true})
	ws.Write(single(shared, static)).Apply()
	expect.Same(t, "the VMs", sim.API.VMNames(), "n-1")
}

func TestAFailedCreateIsTaintedAndCanBeReplaced(t *testing.T) {
	sim, ws := start(t)
	sim.Inject(pvesim.Fault{Path: "resize$", Times: 1, FailTask: "no space left"})
	ws.Write(single(shared, static, `disk_gib = 8`, `protection = true`)).Try("apply").ExpectError("growing scsi0", "no space left")
	expect.Equal(t, "tainted", ws.Resource(one).Tainted, true)
	ws.Apply()
	expect.Same(t, "the VMs", sim.API.VMNames(), "n-1")
	expect.Equal(t, "the protection", sim.API.VMNamed("n-1").Config["protection"], "1")
}

func TestAStrangerThatTakesTheIDDuringACreateNeverReachesState(t *testing.T) {
	sim, ws := start(t)
	reached, swapped := make(chan struct{}), make(chan struct{})
	sim.Inject(pvesim.Fault{Path: "/agent/", Times: 1, Before: func() { close(reached) }, Hold: swapped, Status: 403, Message: "Permission check failed"})
	running := ws.Write(single(shared, `vm_id = 120`, `wait_for = "agent"`)).Start("apply")
	<-reached
	sim.API.DeleteVM(120)
	sim.API.Clone(9001, 120, "theirs")
	close(swapped)
	running.Wait().ExpectError("Permission check failed")
	ws.Destroy("-refresh=false")
	expect.Same(t, "the VMs", sim.API.VMNames(), "theirs")
}
