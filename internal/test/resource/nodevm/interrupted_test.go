package nodevm_test

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// interruptClone presses Ctrl-C while the clone meets a fault.
func interruptClone(t *testing.T, sim *testenv.Sim, ws *testenv.Workspace, fault pvesim.Fault) {
	t.Helper()
	arrived := make(chan struct{})
	fault.Method, fault.Path, fault.Times, fault.After = http.MethodPost, "/clone$", 1, func() { close(arrived) }
	sim.Inject(fault)
	apply := ws.Write(single(shared, static, `vm_id = 120`)).Start("apply")
	select {
	case <-arrived:
	case <-apply.Done():
		t.Fatal(apply.Wait())
	}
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

func TestDroppingAFirewallThatFailedToApplyRemovesItsRules(t *testing.T) {
	sim, ws := start(t)
	plain := single(shared, static, `vm_id = 120`)
	ws.Write(plain).Apply()
	sim.Inject(pvesim.Fault{Method: http.MethodPut, Path: "/firewall/options$", Times: 1, Status: http.StatusInternalServerError, Message: "no room"})
	ws.Write(single(shared, static, `vm_id = 120`, walled())).Try("apply").ExpectError("no room")
	expectRules(t, sim, withBase()...)
	ws.Write(plain).Apply()
	expectRules(t, sim)
	ws.ExpectEmptyPlan()
}
