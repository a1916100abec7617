package daytwo

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestBareResourcesAreJudgedAsAWhole(t *testing.T) {
	w := start(t)
	plane := func(label string) string { return nodes(label, 1, external, `role = "control-plane"`) }
	const tainted = `{"spec":{"taints":[{"key":"node-role.kubernetes.io/control-plane","effect":"NoSchedule"}]}}`
	w.ws.Write(plane("cp") + workers(1, `vm_id = 400`)).Apply()
	w.patchNode("cp-0", tainted)

	w.ws.Write(plane("next") + workers(1, `vm_id = 400`)).Try("plan").ExpectError("Too few control planes of test would stay")
	w.ws.Write(plane("cp")+nodes("web", 1, `vm_id = 400`)).Try("plan", "-parallelism=1").
		ExpectError("The pods of pool worker in test would have nowhere to go", "-refresh=false").ExpectError("The vm_id 400 is still in use")
	w.ws.Destroy("-refresh=false")
	expect.Same(t, "the VMs", w.API.VMNames())
}

func TestARenamedPoolKeepsItsPodsAndSharesNoAddress(t *testing.T) {
	const inUse = "The address 192.0.2.61 is still in use"
	w := start(t)
	pool := func(name string, host int) string {
		return nodes(name, 1, `spread_group = "pool-`+name+`"`, `rollout = { replace = true }`, fmt.Sprintf(`networks = [{ bridge = "vmbr0", address = "192.0.2.%d/24" }]`, host))
	}
	expectRefused := func(args []string, phrases ...string) *testenv.Result {
		t.Helper()
		_, before := w.power.snapshot()
		result := w.ws.Try("apply", args...).ExpectError(phrases...)
		expect.Equal(t, "the number of boots and stops", len(w.power.after(before)), 0)
		return result
	}
	onlyWeb := []string{"-target=" + address("web-0")}
	w.ws.Using(testenv.Terraform).Write(pool("general", 61)).Apply()
	w.k.Deployment("shop", 2)

	w.ws.Write(pool("web", 61))
	expectRefused(onlyWeb, inUse, "(VM ")
	w.ws.Write(pool("web", 111))
	expectRefused(nil, "The pods of pool general in test would have nowhere to go", "first add the new nodes")

	w.ws.Write(pool("general", 61) + pool("web", 111)).Apply()
	w.ws.Write(pool("general", 111) + pool("web", 61))
	expectRefused(nil, inUse).ExpectError("The address 192.0.2.111 is still in use")
	expectRefused(onlyWeb, inUse, "so it was left as it is")

	// With web to take the pods, another pool may come as general goes.
	w.ws.Write(pool("web", 111) + pool("batch", 161)).Apply()
	w.k.AwaitPods("shop", 2)
	w.ws.Write(pool("web", 61) + pool("batch", 161)).Apply()
	expect.Equal(t, "the address that was freed", w.power.bootsOf("web-0")[1].Addresses[0].String(), "192.0.2.61")
}

// expectInitialiser wants the last boot of the first node, and of no other, to have been told to initialise.
func (w *world) expectInitialiser(names ...string) {
	w.t.Helper()
	for i, name := range names {
		boots := w.power.bootsOf(name)
		expect.Equal(w.t, name+" initialised", metaData(boots[len(boots)-1])["cluster-init"] == "true", i == 0)
	}
}

// With -target or one slot, the call of the control plane that was chosen to initialise comes too late or never.
func TestAControlPlaneDoesNotCountOnTheInitialisersCall(t *testing.T) {
	t.Parallel()
	config := func(count int, settings ...setting) []spec.Node {
		return planeSpecs(count, append(settings, installsAndReports("1.34.3"))...)
	}
	startWithExternalEtcd := func(t *testing.T) *world {
		w := start(t)
		w.direct.ExternalEtcd = true
		return w
	}

	t.Run("it was created stopped", func(t *testing.T) {
		w := startWithExternalEtcd(t)
		w.direct.Want(config(2, stopped)).Target("cp-0").Apply()
		w.direct.Want(config(2, only("cp-0", stopped))).Plan().ExpectError("No control plane of test can start before cp-0", "started = true")
		w.direct.Want(config(2)).Target("cp-1").Apply().ExpectWarning("cp-0 is started before cp-1")
		w.expectInitialiser("cp-0", "cp-1")
		w.direct.ExpectEmptyPlan()
	})
	t.Run("it is created stopped in the same run", func(t *testing.T) {
		w := start(t) // Only Terraform's depends_on puts the two creates in order.
		w.ws.Write(controlPlanes(1, external, reporting("1.34.3"), `started = false`) +
			nodes("late", 1, external, reporting("1.34.3"), `role = "control-plane"`, afterControlPlanes)).Apply()
		w.expectBoots(0, "cp-0")
		w.API.Power(w.API.VMNamed("cp-0").ID, "start")
		w.k.AwaitReady("cp-0")
		w.expectInitialiser("late-0", "cp-0")
	})
	t.Run("it has failed", func(t *testing.T) {
		w := startWithExternalEtcd(t)
		w.SetGuestBehaviour("cp-0", pvesim.GuestBehaviour{Bootstrap: pvesim.BootstrapBehaviour{Failure: "kubeadm init failed."}})
		// A worker that waits for nothing outlives the failure, and is no sign of an earlier cluster.
		w.direct.Want(config(2), workerSpecs(1, waitsFor(spec.WaitRunning))).Target("cp-0", "w-0").TryApply().ExpectError("kubeadm init failed.")
		w.SetGuestBehaviour("cp-0", pvesim.GuestBehaviour{})
		w.direct.Untaint("cp-0")
		w.direct.Plan().ExpectError("No control plane of test can start before cp-0", "taint it")
		w.direct.Taint("cp-0")
		w.direct.Target("cp-1").Apply()
		_, runs := w.Guest(w.API.VMNamed("cp-0").ID)
		expect.Equal(t, "the failed one runs", runs, false)
		w.direct.Apply()
		w.expectInitialiser("cp-1", "cp-0")
	})
	t.Run("it has failed, and is finished by hand", func(t *testing.T) {
		w := startWithExternalEtcd(t)
		w.SetGuestBehaviour("cp-0", pvesim.GuestBehaviour{Bootstrap: pvesim.BootstrapBehaviour{Failure: "No add-on was applied.", Registers: true}})
		w.direct.Want(config(1)).TryApply().ExpectError("No add-on was applied.")
		w.k.AwaitReady("cp-0")
		w.direct.Untaint("cp-0")
		w.direct.Want(config(2)).Apply()
		_, runs := w.Guest(w.API.VMNamed("cp-0").ID)
		expect.Equal(t, "the kept one runs", runs, true)
		w.expectInitialiser("cp-0", "cp-1")
		w.direct.ExpectEmptyPlan()
	})
}
