package ha_test

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAVMRecoversOnAFreeHostAndStaysThereThroughAScaleDown(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, s := start(t, release, testenv.WithHosts(4, 256))
		s.apply(group(101, 102, 103)).ExpectNoWarnings()
		settle(sim)
		expect.Same(t, "the first hosts of VM 101", s.applied.Orders[101][:2], "pve1", "pve4")

		sim.TakeDown("pve1")
		settle(sim)
		wantVM(t, sim, 101, "pve4", "running")
		s.expectEmptyPlan()
		sim.BringUp("pve1")
		settle(sim)
		wantVM(t, sim, 101, "pve4", "running")

		wantUnwritten(t, sim.WritesDuring(func() { s.apply(group(101)) }), 101)
		wantNames(t, services(sim), "vm:101")
		wantNames(t, rules(sim), "cp-101")
		s.expectEmptyPlan()
		s.destroy()
		wantNames(t, rules(sim))
	})
}

func TestMembersComeAndGoWithoutDisturbingAnyVM(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, s := start(t, release)
		two, three := group(101, 102), group(101, 102, 103)
		sim.API.Power(103, "stop")
		s.apply(two).ExpectNoWarnings()
		wantUnwritten(t, sim.WritesDuring(func() { s.apply(three) }), 101, 102)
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
		s.plan(three).ExpectSuccess().ExpectWarning("VM 103 is not there")
		sim.API.Clone(9001, 103, "stranger")
		s.tryApply(three).ExpectError("VM 103 is another VM now", `"stranger"`)
		wantUnwritten(t, sim.WritesDuring(func() { s.apply(two) }), 101, 102)
		wantNames(t, rules(sim), "cp-101", "cp-102")
		s.apply(three)
		wantNames(t, services(sim), "vm:101", "vm:102", "vm:103")

		s.destroy()
		settle(sim)
		wantNames(t, services(sim))
		wantNames(t, rules(sim))
		wantVM(t, sim, 101, "pve1", "running")
		wantVM(t, sim, 102, "pve2", "running")
	})
}

func TestAnUpgradeLeavesThePlanEmptyAndOpensAntiAffinity(t *testing.T) {
	t.Parallel()
	sim, s := start(t, testenv.WithRelease(8), testenv.WithHosts(4, 256), withVM(104, "pve4"))
	other, explicit := newState(t, sim), named("b", onHosts(group(104), "pve3", "pve4"))
	explicit.Priorities, explicit.Failback = map[string]int{"pve4": 10}, true
	three := group(101, 102, 103)
	other.apply(explicit)
	s.apply(three)
	s.plan(keptApart(three)).ExpectError("anti_affinity", "Proxmox 9", "Remove anti_affinity")
	sim.UpgradeTo9()
	settle(sim)
	wantNames(t, rules(sim), "ha-group-b-104", "ha-group-cp-101", "ha-group-cp-102", "ha-group-cp-103")
	other.expectEmptyPlan().ExpectNoWarnings()
	s.expectEmptyPlan().ExpectNoWarnings()

	s.apply(keptApart(three)).ExpectNoWarnings()
	other.expectEmptyPlan().ExpectNoWarnings()
	wantFields(t, rules(sim)["cp-apart"], "affinity=negative", "resources=vm:101,vm:102,vm:103", "errors=")
	wantFields(t, rules(sim)["ha-group-cp-101"], "nodes=pve1,pve2,pve3,pve4")
	s.apply(group(101, 102))
	wantNames(t, rules(sim), "ha-group-b-104", "ha-group-cp-101", "ha-group-cp-102")
	s.destroy()
	other.destroy()
	wantNames(t, rules(sim))
}

func TestAntiAffinityHoldsThroughAFailureAndDownToOneMember(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	two, three := keptApart(group(101, 102)), keptApart(group(101, 102, 103))
	s.plan(onHosts(three, "pve1", "pve2")).ExpectError("anti_affinity", "3 VMs need as many hosts")
	s.apply(three).ExpectWarning("no host to recover to")
	wantUnwritten(t, sim.WritesDuring(func() { s.apply(two).ExpectNoWarnings() }), 101, 102)
	settle(sim)
	sim.TakeDown("pve1")
	settle(sim)
	wantVM(t, sim, 101, "pve3", "running")
	s.expectEmptyPlan()
	sim.BringUp("pve1")

	sim.API.Do(http.MethodPut, "/cluster/ha/rules/cp-apart", "type=resource-affinity", "disable=1", "resources=vm:101,vm:102")
	for _, id := range []string{"101", "102"} {
		sim.API.Do(http.MethodPut, "/cluster/ha/rules/cp-"+id, "type=node-affinity", "nodes=pve1:1,pve2:2,pve3:3", "resources=vm:"+id)
	}
	s.apply(two)
	expect.Contains(t, "the plan", strings.Join(s.writes, ", "), "rewrite the HA rule cp-apart")
	wantFields(t, rules(sim)["cp-apart"], "disable=", "errors=")

	sim.API.Do(http.MethodDelete, "/cluster/ha/resources/vm:102")
	s.plan(two).ExpectSuccess().ExpectWarning("does not enforce the HA rule cp-apart")
	s.apply(keptApart(group(101)))
	wantNames(t, rules(sim), "cp-101")
	s.expectEmptyPlan().ExpectNoWarnings()
}

func TestChangesMadeByHandAreUndone(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, s := start(t, release)
		s.apply(group(101, 102, 103))
		wantServices, wantRules := services(sim), rules(sim)
		if usesGroups(sim) {
			sim.API.Do(http.MethodPut, "/cluster/ha/groups/cp-101", "nodes=pve1:9,pve2", "restricted=1")
		} else {
			sim.API.Do(http.MethodPut, "/cluster/ha/rules/cp-101", "type=node-affinity", "resources=vm:101", "nodes=pve1:9,pve2", "disable=1")
		}
		sim.API.Do(http.MethodPut, "/cluster/ha/resources/vm:102", "max_relocate=0")
		sim.API.Do(http.MethodDelete, "/cluster/ha/resources/vm:103")
		s.apply(group(101, 102, 103))
		if !reflect.DeepEqual(services(sim), wantServices) || !reflect.DeepEqual(rules(sim), wantRules) {
			t.Errorf("Proxmox has %v and %v, want %v and %v", services(sim), rules(sim), wantServices, wantRules)
		}
		sim.API.Do(http.MethodPut, "/cluster/ha/resources/vm:102", "state=ignored")
		s.expectEmptyPlan().ExpectWarning("HA would not recover VM 102", "ignored")
	})
}

func TestExplicitPrioritiesMoveVMsOnlyWithFailback(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, s := start(t, release)
		explicit := group(101, 102)
		explicit.Priorities = map[string]int{"pve3": 20, "pve2": 10}
		s.apply(explicit).ExpectNoWarnings()
		settle(sim)
		wantFields(t, rules(sim)["cp-101"], "nodes=pve1,pve2:10,pve3:20")
		wantVM(t, sim, 101, "pve1", "running")

		explicit.Failback = true
		s.apply(explicit).ExpectWarning("HA will move VM 101 off pve1", "failback")
		settle(sim)
		wantVM(t, sim, 101, "pve3", "running")

		s.apply(onHosts(group(101, 102), "pve1", "pve2")).ExpectWarning("HA will move VM 101 off pve3")
		settle(sim)
		wantVM(t, sim, 101, "pve1", "running")
		wantVM(t, sim, 102, "pve2", "running")
	})
}

func TestTheFirstAntiAffinityRuleWaitsForTheManager(t *testing.T) {
	t.Parallel()
	sim, s := start(t, testenv.WithHADelay(time.Hour))
	refused := func(r pvesim.Request) bool { return r.Method == http.MethodPost && r.Status >= http.StatusBadRequest }
	// The manager gets its first round only once Proxmox has refused the rule.
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "^/cluster/ha/rules$", Before: func() {
		if slices.ContainsFunc(sim.Requests(), refused) {
			settle(sim)
		}
	}})
	s.apply(keptApart(group(101, 102)))
	expect.Equal(t, "whether Proxmox refused the rule at first", slices.ContainsFunc(sim.Requests(), refused), true)
	wantFields(t, rules(sim)["cp-apart"], "resources=vm:101,vm:102", "errors=")
}
