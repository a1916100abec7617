package nodevm_test

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const seedOnPVE2 = "pve2/pve-k8s_test_n-1.raw"

func seeded(command string, lines ...string) string {
	return single(append(lines, shared, static, `cloud_init = { user_data = "#!/bin/sh\n`+command+`" }`)...)
}

func TestASeedThatARebuildLeftIsErasedOnTheHostThatTheVMHasLeft(t *testing.T) {
	sim, ws := start(t)
	const rolls, onPVE2 = `rollout = { rebuild = true, reboot = true }`, `hosts = ["pve2"]`
	ws.Write(seeded("first", rolls, onPVE2)).Apply()
	mend := sim.RefuseErasing()
	ws.Write(seeded("second", rolls, onPVE2)).Apply().ExpectWarning("may be left on pve2", "pvesm free local:import/pve-k8s_test_n-1.raw")
	mend()

	sim.API.Migrate(sim.API.VMNamed("n-1").ID, "pve3")
	sim.TakeDown("pve2")
	ws.Write(seeded("second", rolls, `hosts = ["pve2", "pve3"]`)).Apply().ExpectWarning("may be left on pve2", "The next apply tries again")
	expect.Same(t, "seeds", sim.SeedsOnHosts(), seedOnPVE2)

	sim.BringUp("pve2")
	for _, write := range sim.WritesDuring(func() { ws.Apply() }) {
		expect.Lacks(t, "a write", write.Path, "/status/")
	}
	expect.Same(t, "seeds", sim.SeedsOnHosts())
	ws.ExpectEmptyPlan().ExpectNoWarnings()
}

func TestAVMOutlivesItsSeed(t *testing.T) {
	sim, ws := start(t)
	mend := sim.RefuseErasing()
	ws.Write(seeded("first", `hosts = ["pve2"]`)).Apply()
	ws.Try("destroy", "-auto-approve").ExpectError("is kept until its cloud-init upload is erased", "PVE_FORCE_REMOVAL=n-1")
	expect.Same(t, "seeds", sim.SeedsOnHosts(), seedOnPVE2)
	mend()
	ws.Destroy()
	expect.Same(t, "leftovers", leftovers(sim))
}

func TestTheSeedOfAVMThatWasDeletedByHandIsNamed(t *testing.T) {
	sim, ws := start(t)
	sim.RefuseErasing()
	ws.Write(seeded("first", `hosts = ["pve2"]`)).Apply()
	sim.API.DeleteVM(sim.API.VMNamed("n-1").ID)
	ws.Plan().ExpectWarning("may be left on pve2", "Its VM is gone", "pvesm free local:import/pve-k8s_test_n-1.raw")
}

func TestTheSeedOfAKilledCreateIsErasedThoughTheNodeMovesOn(t *testing.T) {
	sim, ws := start(t)
	kill := ws.Killable()
	sim.Inject(pvesim.Fault{Path: "/tasks/.*:imgcopy:.*/status$", Times: 1, After: func() { _ = kill() }})
	ws.Write(seeded("first", `hosts = ["pve2"]`)).Try("apply", "-auto-approve").ExpectError()
	expect.Same(t, "seeds", sim.SeedsOnHosts(), seedOnPVE2)
	ws.Write(seeded("first", `hosts = ["pve3"]`)).Apply()
	expect.Same(t, "seeds", sim.SeedsOnHosts())
	ws.ExpectEmptyPlan()
}

func TestACreateThatFailsBeforeItsUploadRemembersNone(t *testing.T) {
	sim, ws := start(t)
	sim.Inject(pvesim.Fault{Method: "POST", Path: "/migrate$", FailTask: "migration aborted"})
	ws.Write(single(local, `hosts = ["pve2"]`, "cloud_init = { user_data = "+userData+" }")).Try("apply", "-auto-approve").ExpectError("migration aborted")
	sim.TakeDown("pve2")
	ws.Destroy()
	expect.Same(t, "VMs", sim.API.VMNames())
}
