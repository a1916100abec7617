package resource

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const haAddress = "pve_ha_group.cp"

func haGroup(name string, lines ...string) string {
	return block("pve_ha_group", name, append(lines, fmt.Sprintf("name = %q", name))...)
}

func haNodes(label, role string, count int, lines ...string) string {
	return group(label, count, append(lines, fmt.Sprintf("role = %q", role), shared, noWait)...)
}

// withRunningVMs adds VMs on shared storage, with ids from 101, to pve1, pve2 and pve3 in turn.
func withRunningVMs(count int) testenv.Option {
	return testenv.WithWorld(func(w *pvesim.World) {
		for i := range count {
			id := 101 + i
			w.VMs = append(w.VMs, pvesim.VM{ID: id, Host: fmt.Sprint("pve", i%3+1), Running: true, Config: map[string]string{
				"name": fmt.Sprint("vm-", id), "scsi0": fmt.Sprintf("ceph-vm:vm-%d-disk-0,size=4G", id),
				"net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0", "smbios1": fmt.Sprintf("uuid=00000000-0000-4000-8000-%012d", id),
			}})
		}
	})
}

// settleHA gives the HA manager the rounds to do all that it means to.
func settleHA(sim *testenv.Sim) {
	for range 20 {
		sim.StepHA()
	}
}

// haNames lists the names of the HA resources, rules or groups, in order.
func haNames(sim *testenv.Sim, kind string) (names []string) {
	var rows []struct{ SID, Rule, Group string }
	sim.API.Get(&rows, "/cluster/ha/"+kind)
	for _, row := range rows {
		names = append(names, map[string]string{"resources": row.SID, "rules": row.Rule, "groups": row.Group}[kind])
	}
	return slices.Sorted(slices.Values(names))
}

// haEntry is the settings of one HA resource, rule or group.
func haEntry(sim *testenv.Sim, path string) (entry map[string]testenv.Text) {
	sim.API.Get(&entry, "/cluster/ha/"+path)
	return entry
}

func placeOf(sim *testenv.Sim, id int) string {
	vm := sim.API.VM(id)
	return vm.Status + " on " + vm.Host
}

func TestControlPlanesSurviveAHostFailureAndScaleDownToOne(t *testing.T) {
	sim, ws := start(t, testenv.WithRelease(8), testenv.WithHosts(4, 256))
	config := func(count int) string {
		return haNodes("cp", "control-plane", count) + haGroup("cp", "vm_ids = pve_k8s_node_vm.cp[*].vm_id")
	}
	ws.Write(config(3)).Apply().ExpectNoWarnings()
	settleHA(sim)
	victim := sim.API.VMNamed("cp-0")
	order := ws.Resource(haAddress).Get(fmt.Sprint("host_order.", victim.ID))
	expect.Equal(t, "the first host in cp-0's order", order.Get("0").String(), victim.Host)
	entry := haEntry(sim, fmt.Sprint("resources/vm:", victim.ID))
	expect.Equal(t, "nofailback", haEntry(sim, fmt.Sprint("groups/cp-", victim.ID))["nofailback"], "1")
	expect.Equal(t, "max_relocate and max_restart", entry["max_relocate"]+" "+entry["max_restart"], "2 1")

	sim.TakeDown(victim.Host)
	settleHA(sim)
	refuge := order.Get("1").String()
	expect.Equal(t, "cp-0", placeOf(sim, victim.ID), "running on "+refuge)
	if refuge == sim.API.VMNamed("cp-1").Host || refuge == sim.API.VMNamed("cp-2").Host {
		t.Errorf("cp-0 joined another control plane on %s", refuge)
	}
	ws.ExpectEmptyPlan()
	sim.BringUp(victim.Host)
	settleHA(sim)
	expect.Equal(t, "cp-0", placeOf(sim, victim.ID), "running on "+refuge)

	for _, write := range sim.WritesDuring(func() { ws.Write(config(1)).Apply() }) {
		if strings.HasSuffix(write.Path, fmt.Sprint(victim.ID)) {
			t.Errorf("the entry of the VM that stays was written: %s %s", write.Method, write.Path)
		}
	}
	expect.Same(t, "the HA resources", haNames(sim, "resources"), fmt.Sprint("vm:", victim.ID))
	expect.Same(t, "the HA groups", haNames(sim, "groups"), fmt.Sprint("cp-", victim.ID))
	ws.ExpectEmptyPlan()
	ws.Destroy()
	expect.Same(t, "the HA groups", haNames(sim, "groups"))
}

func TestAReplacedNodeIsPutBackUnderHAInTheSameApply(t *testing.T) {
	sim, ws := start(t)
	// Each node's host has room for it only once, so a successor needs the memory back.
	nodes := haNodes("w", "worker", 2, "vm_id = count.index == 1 ? 900 : null", `hosts = ["pve${count.index + 1}"]`, "memory_mib = 200000")
	ws.Write(nodes + haGroup("cp", "vm_ids = pve_k8s_node_vm.w[*].vm_id"))
	ws.Apply().ExpectWarning("holds workers", "w-0")
	for _, node := range []string{"pve_k8s_node_vm.w[0]", "pve_k8s_node_vm.w[1]"} {
		uuid := ws.Resource(node).Get("uuid").String()
		ws.Apply("-replace=" + node)
		expect.Equal(t, "keeping the UUID", ws.Resource(node).Get("uuid").String() == uuid, false)
		expect.Same(t, "the HA resources", haNames(sim, "resources"), "vm:"+ws.Resource("pve_k8s_node_vm.w[0]").Get("vm_id").String(), "vm:900")
	}
	ws.ExpectEmptyPlan()
}

func TestHAChecksIDsThatAreUnknownAtPlanBeforeAnyWrite(t *testing.T) {
	sim, ws := start(t, withRunningVMs(1))
	ws.Using(testenv.Terraform).Write(haNodes("cp", "control-plane", 1, `storage = "local-lvm"`) + haGroup("cp", "vm_ids = [101, pve_k8s_node_vm.cp[0].vm_id]")).Plan()
	ws.Try("apply", testenv.PlanFile).ExpectError("could not start on", "local-lvm")
	expect.Same(t, "the HA entries", append(haNames(sim, "resources"), haNames(sim, "rules")...))
}

func TestControlPlanesThatShareAHostAreReported(t *testing.T) {
	sim, ws := start(t)
	nodes := haNodes("cp", "control-plane", 2, `hosts = ["pve2"]`)
	const ids = "vm_ids = pve_k8s_node_vm.cp[*].vm_id"
	ws.Write(nodes+haGroup("cp", ids, `hosts = ["pve2"]`)).Apply().
		ExpectWarning("Two control planes of test are on pve2").ExpectWarning("no host to recover to", "Only pve2")
	sim.API.Do(http.MethodPut, fmt.Sprint("/cluster/ha/resources/vm:", sim.API.VMNamed("cp-0").ID), "max_relocate=0")
	plan := ws.Write(nodes + haGroup("cp", ids, "anti_affinity = true")).Plan()
	plan.ExpectWarning("HA will move", "shares the host")
	expect.Equal(t, "the max_relocate that the refresh found", plan.Change(haAddress).Before.Get("max_relocate").String(), "0")
}

func TestHAGroupsNeedOnlyTheDocumentedPrivilegesAndComeBackByThePrintedImport(t *testing.T) {
	sim, first := start(t, withRunningVMs(7), withAuditor, testenv.WithToken("least", testenv.Grant{Path: "/", Role: "HA"}),
		testenv.WithWorld(func(w *pvesim.World) { w.Roles = map[string][]string{"HA": {"Sys.Audit", "Sys.Console", "VM.Audit"}} }))
	config := haGroup("rotated", "vm_ids = [101, 102]", "max_restart = 3") +
		haGroup("explicit", "vm_ids = [104, 105]", `hosts = ["pve1", "pve2"]`, "priorities = { pve2 = 5 }", "failback = true") +
		haGroup("apart", "vm_ids = [103, 107]", "anti_affinity = true")
	first.Env["PVE_API_TOKEN"] = sim.TokenOf("auditor")
	first.Write(config).Try("plan").ExpectError("Sys.Console on /", "pveum acl modify")
	first.Env["PVE_API_TOKEN"] = sim.TokenOf("least")
	first.Apply()
	expect.Equal(t, "max_restart", haEntry(sim, "resources/vm:101")["max_restart"], "3")
	expect.Equal(t, "failback", cmp.Or(haEntry(sim, "resources/vm:104")["failback"], "1"), "1")
	expect.Same(t, "the priorities", slices.Sorted(strings.SplitSeq(string(haEntry(sim, "rules/explicit-104")["nodes"]), ",")), "pve1", "pve2:5")
	expect.Equal(t, "the affinity", haEntry(sim, "rules/apart-apart")["affinity"], "negative")
	settleHA(sim)
	first.Env["PVE_API_TOKEN"] = sim.TokenOf("auditor")
	first.ExpectEmptyPlan().ExpectNoWarnings()

	ws, namesakes, imports := reattach.Provider(t, sim.Workspace(t)).Using(testenv.Terraform), "", map[string]string{}
	ws.Env["PVE_API_TOKEN"] = sim.TokenOf("least")
	for _, name := range []string{"rotated", "explicit", "apart"} {
		namesakes += haGroup(name, "vm_ids = [106]")
		imports["pve_ha_group."+name] = "import"
	}
	refusal := ws.Write(namesakes).Try("apply").ExpectError("rotated already exists").ExpectError("explicit already exists").ExpectError("apart already exists")
	for _, failure := range refusal.Errors {
		config += printedImport(failure)
	}
	ws.Write(config).Plan().ExpectActions(imports)
	ws.Apply(testenv.PlanFile)
	ws.Destroy()
	expect.Same(t, "the HA resources", haNames(sim, "resources"))
}

func TestReplacingAnHAGroupRefreshesItsOrdersAndKeepsTheVMsUnderHA(t *testing.T) {
	sim, ws := start(t, testenv.WithHosts(4, 256), withRunningVMs(4))
	const early, three = "lifecycle { create_before_destroy = true }", "vm_ids = [101, 102, 103]"
	ws.Write(haGroup("cp", "vm_ids = [101, 102]", early)).Apply()
	ws.Write(haGroup("cp", three, early)).Apply().ExpectWarning("out of date", "join another on pve3", "pve4 is free", "-replace")
	ws.Apply("-replace=" + haAddress)
	ws.ExpectEmptyPlan().ExpectNoWarnings()
	var rule struct{ Nodes string }
	sim.API.Get(&rule, "/cluster/ha/rules/cp-101")
	expect.Same(t, "the priorities of VM 101", slices.Sorted(strings.SplitSeq(rule.Nodes, ",")), "pve1:4", "pve2:2", "pve3:1", "pve4:3")

	// No argument shows an edit made by hand, so a warning does.
	sim.API.Do(http.MethodPut, "/cluster/ha/rules/cp-101", "type=node-affinity", "resources=vm:101", "nodes="+rule.Nodes, "disable=1")
	ws.Write(haGroup("cp", three)).Apply().ExpectWarning("differs from its configuration", "rewrite the HA rule cp-101")

	// A rename that would fail is refused before any VM leaves HA.
	sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:104")
	sim.API.Do(http.MethodPost, "/cluster/ha/rules", "rule=new-101", "type=node-affinity", "nodes=pve1", "resources=vm:104")
	ws.Write(block("pve_ha_group", "cp", `name = "new"`, three)).Try("apply").ExpectError("new-101 is taken")
	expect.Same(t, "the HA resources", haNames(sim, "resources"), "vm:101", "vm:102", "vm:103", "vm:104")
	sim.API.Do(http.MethodDelete, "/cluster/ha/rules/new-101")
	ws.Apply()
	expect.Same(t, "the HA rules", haNames(sim, "rules"), "new-101", "new-102", "new-103")
	settleHA(sim)
	expect.Equal(t, "VM 101", placeOf(sim, 101), "running on pve1")
}
