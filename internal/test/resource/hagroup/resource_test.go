package hagroup_test

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
)

func TestControlPlanesSurviveAHostFailureAndScaleDownToOne(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release, testenv.WithHosts(4, 256))
		config := func(count int) string {
			return nodes("cp", "control-plane", count) + group("vm_ids = pve_k8s_node_vm.cp[*].vm_id")
		}
		ws := sim.Workspace(t).Write(config(3))
		ws.Apply().ExpectNoWarnings()
		settle(sim)
		victim := sim.API.VMNamed("cp-0")
		order := ws.Resource(address).Get(fmt.Sprint("host_order.", victim.ID))
		if order.Get("0").String() != victim.Host {
			t.Fatalf("cp-0 is on %s, and has the order %s", victim.Host, order)
		}

		sim.TakeDown(victim.Host)
		settle(sim)
		refuge := order.Get("1").String()
		wantVM(t, sim, victim.ID, refuge, "running")
		if refuge == sim.API.VMNamed("cp-1").Host || refuge == sim.API.VMNamed("cp-2").Host {
			t.Errorf("cp-0 joined another control plane on %s", refuge)
		}
		ws.ExpectEmptyPlan()
		sim.BringUp(victim.Host)
		settle(sim)
		wantVM(t, sim, victim.ID, refuge, "running")

		wantUnwritten(t, sim.WritesDuring(func() { ws.Write(config(1)).Apply() }), victim.ID)
		wantNames(t, services(sim), fmt.Sprint("vm:", victim.ID))
		wantNames(t, rules(sim), fmt.Sprint("cp-", victim.ID))
		ws.ExpectEmptyPlan()
		ws.Destroy()
		wantNames(t, rules(sim))
	})
}

func TestMembersComeAndGoWithoutDisturbingAnyVM(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, ws := start(t, release)
		sim.API.Power(103, "stop")
		ws.Write(group("vm_ids = [101, 102]")).Apply().ExpectNoWarnings()
		wantUnwritten(t, sim.WritesDuring(func() { ws.Write(group(three)).Apply() }), 101, 102)
		settle(sim)
		wantVM(t, sim, 103, "pve3", "stopped")
		wantFields(t, services(sim)["vm:101"], "state=started", "max_relocate=2", "max_restart=1")
		wantFields(t, rules(sim)["cp-101"], "nodes=pve1:3,pve2:1,pve3:2")
		if usesGroups(sim) {
			wantFields(t, rules(sim)["cp-101"], "nofailback=1")
		} else {
			wantFields(t, services(sim)["vm:101"], "failback=0")
		}

		sim.API.Do(http.MethodDelete, "/nodes/pve3/qemu/103", "purge=1")
		ws.Plan().ExpectWarning("VM 103 is not there")
		sim.API.Clone(9001, 103, "stranger")
		ws.Try("apply").ExpectError("VM 103 is another VM now", `"stranger"`)
		wantUnwritten(t, sim.WritesDuring(func() { ws.Write(group("vm_ids = [101, 102]")).Apply() }), 101, 102)
		wantNames(t, rules(sim), "cp-101", "cp-102")
		ws.Write(group(three)).Apply()
		wantNames(t, services(sim), "vm:101", "vm:102", "vm:103")

		ws.Destroy()
		settle(sim)
		wantNames(t, services(sim))
		wantNames(t, rules(sim))
		wantVM(t, sim, 101, "pve1", "running")
		wantVM(t, sim, 102, "pve2", "running")
	})
}

func TestAnUpgradeLeavesThePlanEmptyAndOpensAntiAffinity(t *testing.T) {
	t.Parallel()
	sim, ws := start(t, testenv.WithRelease(8), testenv.WithHosts(4, 256), withVM(104, "pve4"))
	other := `resource "pve_ha_group" "b" {
		name       = "b"
		vm_ids     = [104]
		hosts      = ["pve3", "pve4"]
		priorities = { pve4 = 10 }
		failback   = true
	}
	`
	ws.Write(other + group(three)).Apply()
	ws.Write(other+group(three, "anti_affinity = true")).Try("plan").ExpectError("anti_affinity", "Proxmox 9", "Remove anti_affinity")
	sim.UpgradeTo9()
	settle(sim)
	wantNames(t, rules(sim), "ha-group-b-104", "ha-group-cp-101", "ha-group-cp-102", "ha-group-cp-103")
	ws.Write(other + group(three)).ExpectEmptyPlan().ExpectNoWarnings()

	ws.Write(other + group(three, "anti_affinity = true")).Apply().ExpectNoWarnings()
	wantFields(t, rules(sim)["cp-apart"], "affinity=negative", "resources=vm:101,vm:102,vm:103", "errors=")
	wantFields(t, rules(sim)["ha-group-cp-101"], "nodes=pve1,pve2,pve3,pve4")
	ws.Write(other + group("vm_ids = [101, 102]")).Apply()
	wantNames(t, rules(sim), "ha-group-b-104", "ha-group-cp-101", "ha-group-cp-102")
	ws.Destroy()
	wantNames(t, rules(sim))
}

func TestAntiAffinityHoldsThroughAFailureAndDownToOneMember(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	const apart = "anti_affinity = true"
	ws.Write(group(three, apart, `hosts = ["pve1", "pve2"]`)).Try("plan").ExpectError("anti_affinity", "3 VMs need as many hosts")
	ws.Write(group(three, apart)).Apply().ExpectWarning("no host to recover to")
	wantUnwritten(t, sim.WritesDuring(func() { ws.Write(group("vm_ids = [101, 102]", apart)).Apply().ExpectNoWarnings() }), 101, 102)
	settle(sim)
	sim.TakeDown("pve1")
	settle(sim)
	wantVM(t, sim, 101, "pve3", "running")
	ws.ExpectEmptyPlan()
	sim.BringUp("pve1")

	sim.API.Do(http.MethodPut, "/cluster/ha/rules/cp-apart", "type=resource-affinity", "disable=1", "resources=vm:101,vm:102")
	for _, id := range []string{"101", "102"} {
		sim.API.Do(http.MethodPut, "/cluster/ha/rules/cp-"+id, "type=node-affinity", "nodes=pve1:1,pve2:2,pve3:3", "resources=vm:"+id)
	}
	ws.Apply().ExpectWarning("rewrite the HA rule cp-apart")
	wantFields(t, rules(sim)["cp-apart"], "disable=", "errors=")

	sim.API.Do(http.MethodDelete, "/cluster/ha/resources/vm:102")
	ws.Plan().ExpectWarning("does not enforce the HA rule cp-apart")
	ws.Write(group("vm_ids = [101]", apart)).Apply()
	wantNames(t, rules(sim), "cp-101")
	ws.ExpectEmptyPlan().ExpectNoWarnings()
}

func TestChangesMadeByHandAreUndone(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, ws := start(t, release)
		ws.Write(group(three)).Apply()
		wantServices, wantRules := services(sim), rules(sim)
		if usesGroups(sim) {
			sim.API.Do(http.MethodPut, "/cluster/ha/groups/cp-101", "nodes=pve1:9,pve2", "restricted=1")
		} else {
			sim.API.Do(http.MethodPut, "/cluster/ha/rules/cp-101", "type=node-affinity", "resources=vm:101", "nodes=pve1:9,pve2", "disable=1")
		}
		sim.API.Do(http.MethodPut, "/cluster/ha/resources/vm:102", "max_relocate=0")
		sim.API.Do(http.MethodDelete, "/cluster/ha/resources/vm:103")
		ws.Apply()
		if !reflect.DeepEqual(services(sim), wantServices) || !reflect.DeepEqual(rules(sim), wantRules) {
			t.Errorf("Proxmox has %v and %v, want %v and %v", services(sim), rules(sim), wantServices, wantRules)
		}
		sim.API.Do(http.MethodPut, "/cluster/ha/resources/vm:102", "state=ignored")
		ws.ExpectEmptyPlan().ExpectWarning("HA would not recover VM 102", "ignored")
	})
}

func TestExplicitPrioritiesMoveVMsOnlyWithFailback(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, ws := start(t, release)
		const ids, priorities = "vm_ids = [101, 102]", "priorities = { pve3 = 20, pve2 = 10 }"
		ws.Write(group(ids, priorities)).Apply().ExpectNoWarnings()
		settle(sim)
		wantFields(t, rules(sim)["cp-101"], "nodes=pve1,pve2:10,pve3:20")
		wantVM(t, sim, 101, "pve1", "running")
		ws.Write(group(ids, priorities, "failback = true")).Apply().ExpectWarning("HA will move VM 101 off pve1", "failback")
		settle(sim)
		wantVM(t, sim, 101, "pve3", "running")
		ws.Write(group(ids, `hosts = ["pve1", "pve2"]`)).Apply().ExpectWarning("HA will move VM 101 off pve3")
		settle(sim)
		wantVM(t, sim, 101, "pve1", "running")
		wantVM(t, sim, 102, "pve2", "running")
	})
}

func TestTheFirstAntiAffinityRuleWaitsForTheManager(t *testing.T) {
	t.Parallel()
	sim, ws := start(t, testenv.WithHADelay(time.Hour))
	running := ws.Write(group("vm_ids = [101, 102]", "anti_affinity = true")).Start("apply")
	await.For(t, "Proxmox to refuse the rule", func() bool {
		return slices.ContainsFunc(sim.Requests(), func(r pvesim.Request) bool { return r.Method == http.MethodPost && r.Status >= http.StatusBadRequest })
	})
	settle(sim)
	running.Wait().ExpectSuccess()
	wantFields(t, rules(sim)["cp-apart"], "resources=vm:101,vm:102", "errors=")
}
