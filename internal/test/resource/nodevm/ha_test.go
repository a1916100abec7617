package nodevm_test

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// onceCloned runs f before VM 120 leaves its template's host.
func onceCloned(sim *testenv.Sim, f func()) {
	sim.Inject(pvesim.Fault{Method: http.MethodGet, Path: "/qemu/120/(config|pending)", Times: 1, Before: f})
}

func TestACloneUnderHAReachesItsHostAndStorage(t *testing.T) {
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		onceCloned(sim, func() { sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:120", "state=stopped") })
		ws := sim.Workspace(t).Write(single(local, noWait, `vm_id = 120`, `hosts = ["pve2"]`, `storage = "ceph-vm"`))
		ws.Apply()
		vm := sim.API.VM(120)
		expect.Equal(t, "the VM", vm.Host+" "+vm.Status, "pve2 running")
		expect.Contains(t, "its disk", vm.Config["scsi0"], "ceph-vm:")
		var entry struct{ State string }
		sim.API.Get(&entry, "/cluster/ha/resources/vm:120")
		expect.Equal(t, "its HA entry", entry.State, "started")
		ws.ExpectEmptyPlan()
	})
}

func TestAMoveThatAnHARuleForbidsIsAnError(t *testing.T) {
	sim, ws := start(t, testenv.WithRelease(9))
	sim.API.Clone(9001, 130, "theirs")
	sim.API.Migrate(130, "pve2")
	sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:130")
	await.For(t, "HA to start it", func() bool { return sim.API.VM(130).Status == "running" })
	onceCloned(sim, func() {
		sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:120", "state=stopped")
		sim.API.Do(http.MethodPost, "/cluster/ha/rules", "type=resource-affinity", "affinity=negative", "rule=apart", "resources=vm:120,vm:130")
	})
	ws.Write(single(local, noWait, `vm_id = 120`, `hosts = ["pve2"]`)).Try("apply").ExpectError("HA did not move VM 120 to pve2", "ha-manager remove vm:120")

	sim.API.Do(http.MethodDelete, "/cluster/ha/resources/vm:120")
	ws.Apply()
	expect.Equal(t, "its host", sim.API.VM(120).Host, "pve2")
}

func TestAVMThatOutlivesItsDestroyStaysInState(t *testing.T) {
	sim, ws := start(t)
	ws.Write(single(shared, noWait, `vm_id = 120`)).Apply()
	sim.Inject(pvesim.Fault{Method: http.MethodDelete, Path: "/qemu/120$", Times: 1, Status: http.StatusOK, Message: "OK"})
	ws.Try("destroy").ExpectError("VM 120 is still there")
	expect.Same(t, "the resources", ws.Addresses(), one)
	ws.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames())
}
