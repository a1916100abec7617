package hagroup_test

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

// uneven has a bridge, a snippet and a PCI device that pve3 lacks.
var uneven = testenv.WithWorld(func(w *pvesim.World) {
	for i, host := range []string{"pve1", "pve2"} {
		w.Hosts[i].Bridges = append(w.Hosts[i].Bridges, pvesim.Bridge{Name: "vmbr1"})
		w.Storages[0].Volumes = append(w.Storages[0].Volumes, pvesim.Volume{Name: "snippets/a.yaml", Host: host, Data: []byte("#cloud-config")})
	}
	w.PCIMappings = []pvesim.PCIMapping{{ID: "gpu", DeviceID: "10de:2236", Devices: map[string][]string{"pve1": {"0000:01:00.0"}, "pve2": {"0000:01:00.0"}}}}
})

func TestAVMThatCouldNotStartElsewhereIsRefused(t *testing.T) {
	t.Parallel()
	sim, ws := start(t, uneven,
		withVM(201, "pve1", "scsi1=local-lvm:vm-201-disk-1,size=1G"), withVM(202, "pve1", "cicustom=user=local:snippets/a.yaml"),
		withVM(203, "pve1", "net1=virtio=BC:24:11:00:00:02,bridge=vmbr1"), withVM(204, "pve1", "hostpci0=mapping=gpu"))
	ws.Write(group("vm_ids = [201, 202, 203, 204, 9001]")).Try("plan").
		ExpectError("VM 201 could not start on pve2, pve3", "scsi1", "local-lvm", "shared storage").
		ExpectError("VM 202 could not start on pve3", "local:snippets/a.yaml", "set hosts").
		ExpectError("VM 203 could not start on pve3", "vmbr1").
		ExpectError("VM 204 could not start on pve3", "gpu").
		ExpectError("VM 9001 is a template")
	const ids, two = "vm_ids = [202, 203, 204]", `hosts = ["pve1", "pve2"]`
	ws.Write(group(ids, two)).Apply().ExpectNoWarnings()
	ws.Write(group(ids)).Try("plan").ExpectError("VM 203 could not start on pve3")
	ws.Write(group("vm_ids = [103, 202]", two)).Try("plan").ExpectError("VM 103 is on a host that is not allowed")

	sim.API.Configure(202, "scsi1=local-lvm:1")
	ws.Write(group(ids, two)).ExpectEmptyPlan().ExpectWarning("VM 202 could not start on pve2", "scsi1")
	ws.Destroy()
}

func TestIDsUnknownAtPlanAreCheckedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		sim, ws := start(t)
		ws.Using(cli).Write(nodes("cp", "control-plane", 1, `storage = "local-lvm"`) + group("vm_ids = [101, pve_k8s_node_vm.cp[0].vm_id]")).Plan()
		ws.Try("apply", testenv.PlanFile).ExpectError("could not start on", "local-lvm")
		wantNames(t, services(sim))
		wantNames(t, rules(sim))
	})
}

func TestAReplacedNodeIsPutBackUnderHAInTheSameApply(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		ws := sim.Workspace(t).Write(nodes("w", "worker", 2, "vm_id = count.index == 1 ? 900 : null") + group("vm_ids = pve_k8s_node_vm.w[*].vm_id"))
		ws.Apply().ExpectWarning("holds workers", "w-0")
		for _, node := range []string{"pve_k8s_node_vm.w[0]", "pve_k8s_node_vm.w[1]"} {
			ws.Apply("-replace=" + node)
			wantNames(t, services(sim), "vm:"+ws.Resource("pve_k8s_node_vm.w[0]").Get("vm_id").String(), "vm:900")
		}
		ws.ExpectEmptyPlan()
	})
}

func TestControlPlanesThatShareAHostAreReported(t *testing.T) {
	t.Parallel()
	ws := testenv.Start(t).Workspace(t)
	config := nodes("cp", "control-plane", 2, `hosts = ["pve2"]`)
	const ids = "vm_ids = pve_k8s_node_vm.cp[*].vm_id"
	ws.Write(config+group(ids, `hosts = ["pve2"]`)).Apply().
		ExpectWarning("Two control planes of test are on pve2").ExpectWarning("no host to recover to", "Only pve2")
	ws.Write(config+group(ids, "anti_affinity = true")).Plan().ExpectWarning("HA will move", "shares the host")
}

func TestBadInputSaysWhatToChange(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	ws.Write(`resource "pve_ha_group" "cp" {
		name   = "my group"
		vm_ids = [7, null]
	}`).Try("validate").ExpectError("name", "a letter").ExpectError("vm_ids", "between 100").ExpectError("vm_ids", "null")
	ws.Write(group(three, "anti_affinity = true", "priorities = { pve1 = 2 }")).Try("validate").ExpectError("priorities", "Remove one of the two")
	ws.Write(group(three, `hosts = ["pve2"]`, "priorities = { pve1 = 2 }")).Try("validate").ExpectError("pve1 has a priority but is not allowed")
	ws.Write(group(three, `hosts = ["pve9"]`)).Try("plan").ExpectError("Unknown host pve9", "pve1, pve2, pve3")
	ws.Write(group(three)).Try("import", address, "nothing").ExpectError("There is no HA group nothing")
	sim.TakeDown("pve3")
	ws.Write(group("vm_ids = [101, 103, 555]")).Try("apply").ExpectError("VM 555 is not there").ExpectError("VM 103", "pve3 is down")
	wantNames(t, services(sim))
}

func TestTheDocumentedPrivilegesSuffice(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		roles := testenv.WithWorld(func(w *pvesim.World) {
			w.Roles = map[string][]string{"HA": {"Sys.Audit", "Sys.Console", "VM.Audit"}}
		})
		sim, ws := start(t, release, uneven, roles, withVM(202, "pve1", "cicustom=user=local:snippets/a.yaml"),
			testenv.WithToken("least", testenv.Grant{Path: "/", Role: "HA"}), testenv.WithToken("auditor", testenv.Grant{Path: "/", Role: "PVEAuditor"}))
		ws.Write(group("vm_ids = [101, 202]"))
		ws.Env["PVE_API_TOKEN"] = sim.TokenOf("auditor")
		ws.Try("plan").ExpectError("Sys.Console on /", "pveum acl modify")
		ws.Env["PVE_API_TOKEN"] = sim.TokenOf("least")
		ws.Apply().ExpectWarning("VM 101 may be unable to start", "Datastore.Audit", "SDN.Audit")
		wantNames(t, services(sim), "vm:101", "vm:202")
		ws.Env["PVE_API_TOKEN"] = sim.TokenOf("auditor")
		ws.ExpectEmptyPlan().ExpectNoWarnings()
		ws.Env["PVE_API_TOKEN"] = sim.TokenOf("least")
		ws.Destroy()
		wantNames(t, services(sim))
	})
}
