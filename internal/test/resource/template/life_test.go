package template_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func node(more string) string {
	return `resource "pve_k8s_node_vm" "n" {
		cluster  = "prod"
		name     = "prod-w-1"
		template = pve_k8s_template.t.ref
		` + more + "\n}\n"
}

func TestLocalStorageGetsACopyOnEachHostFromOneDownload(t *testing.T) {
	t.Parallel()
	sim, images := testenv.Start(t, testenv.WithRelease(8)), serve(t, map[string][]byte{"/noble.img": testenv.QCOW2(3)})
	before := holdings(sim)
	config := resource("t", "local-lvm", images.image("/noble.img", sum(testenv.QCOW2(3)))) + node(`hosts = ["pve3"]`)
	ws := sim.Workspace(t).Write(config)
	writes := sim.WritesDuring(func() { ws.Apply() })
	ids := copies(t, ws, address)
	expect.Equal(t, "the number of copies", len(ids), 3)
	for host, id := range ids {
		vm := sim.API.VM(id)
		got := fmt.Sprintln(vm.Host, vm.Template, vm.Option("scsi0", "size"), vm.Config["scsihw"], vm.Config["cpu"], vm.Config["serial0"], vm.Option("net0", "bridge"), vm.Option("ide2", ""))
		expect.Equal(t, "the copy", got, fmt.Sprintf("%s true 3G virtio-scsi-single x86-64-v2-AES socket vmbr0 local-lvm:vm-%d-cloudinit\n", host, id))
	}
	for _, write := range writes {
		if write.Params.Get("name") == "prod-w-1" {
			expect.Equal(t, "the node's clone call", write.Path, fmt.Sprintf("/nodes/pve3/qemu/%d/clone", ids["pve3"]))
		}
	}

	sim.API.DeleteVM(ids["pve1"])
	ws.Plan().ExpectActions(map[string]string{address: "update"})
	ws.Apply(testenv.PlanFile)
	expect.Equal(t, "the rebuilt copy's host", sim.API.VM(copies(t, ws, address)["pve1"]).Host, "pve1")

	ws.Write(strings.Replace(config, `name = "t"`, "name = \"renamed\"\nvlan = 20", 1)).Apply()
	vm := sim.API.VM(ids["pve2"])
	expect.Equal(t, "the copy", vm.Name+" "+vm.Option("net0", "tag"), "renamed 20")
	expect.Equal(t, "outdated", ws.Resource("pve_k8s_node_vm.n").Get("outdated").Bool(), false)

	sim.TakeDown("pve2")
	ws.ExpectEmptyPlan().ExpectWarning("pve2 is down")
	sim.BringUp("pve2")
	ws.Destroy()
	expectOnly(t, sim, before, nil)
	expect.Equal(t, "the number of downloads", images.requests.Load(), 1)
}

func TestNewImageIsBuiltFirstAndTheOldOneStaysForItsLinkedClones(t *testing.T) {
	t.Parallel()
	sim, images := testenv.Start(t), serve(t, map[string][]byte{"/1.img": testenv.QCOW2(3), "/2.img": testenv.QCOW2(4)})
	first, second := resource("t", "ceph-vm", images.image("/1.img", sum(testenv.QCOW2(3)))), resource("t", "ceph-vm", images.image("/2.img", sum(testenv.QCOW2(4))))
	ws := sim.Workspace(t).Using(testenv.Terraform).Write(first + node("linked_clone = true"))
	ws.Apply()
	old, before := copies(t, ws, address), holdings(sim)
	expect.Equal(t, "the number of copies", len(old), 1)

	ws.Write(resource("t", "ceph-vm", images.image("/2.img", sum(nil))) + node("linked_clone = true"))
	ws.Try("apply").ExpectError("does not match its checksum", sum(testenv.QCOW2(4)))
	expectOnly(t, sim, before, nil)

	ws.Write(second+node("linked_clone = true")).Apply().ExpectWarning("old template", "is kept")
	expect.Equal(t, "retained_vm_ids", ws.Resource(address).Get("retained_vm_ids").String(), fmt.Sprintf("[%d]", old["pve1"]))
	expect.Equal(t, "outdated", ws.Resource("pve_k8s_node_vm.n").Get("outdated").Bool(), true)
	ws.ExpectEmptyPlan()

	ws.Write(second).Apply()
	ws.Apply()
	_, kept := sim.API.FindVM(old["pve1"])
	expect.Equal(t, "whether the freed template exists", kept, false)

	sim.API.Clone(copies(t, ws, address)["pve1"], 500, "by-hand", "full=0")
	ws.Try("destroy").ExpectError("is in use")
	expect.Equal(t, "whether the template exists", sim.API.VM(copies(t, ws, address)["pve1"]).Template, true)
}

func TestNodesAreRebuiltFromTheTemplateThatTheSameApplyRenews(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	ws := sim.Workspace(t).Write(resource("t", "local-lvm", `path = "disk"`, `hosts = ["pve2"]`) + node("rollout = { rebuild = true }"))
	ws.WriteFile("disk", string(testenv.QCOW2(3)))
	ws.Apply()
	old := copies(t, ws, address)["pve2"]
	ws.WriteFile("disk", string(testenv.QCOW2(5)))
	if ref := ws.Plan().Change(address).After.Get("ref").String(); !strings.HasPrefix(ref, "t@") || ref == ws.Resource(address).Get("ref").String() {
		t.Fatalf("the planned ref is %q", ref)
	}
	ws.Apply(testenv.PlanFile)
	expect.Equal(t, "the node's disk", sim.API.VMNamed("prod-w-1").Option("scsi0", "size"), "5G")
	_, kept := sim.API.FindVM(old)
	expect.Equal(t, "whether the old template exists", kept, false)
}

func TestKilledBuildLeavesNoTwinAndAFinishedOneIsImported(t *testing.T) {
	t.Parallel()
	sim, images := testenv.Start(t), serve(t, map[string][]byte{"/noble.img": testenv.QCOW2(3)})
	before, config := holdings(sim), resource("t", "local-lvm", images.image("/noble.img", sum(testenv.QCOW2(3))))
	ws := sim.Workspace(t).Write(config)
	for _, path := range []string{`/template$`, `/migrate$`} {
		reached, release := make(chan struct{}), make(chan struct{})
		sim.Inject(pvesim.Fault{Method: "POST", Path: path, Times: 1, Before: func() { close(reached) }, Hold: release, Status: 500})
		run := ws.Start("apply")
		select {
		case <-reached:
		case <-run.Done():
			t.Fatalf("the apply ended early: %s", run.Output())
		}
		run.Kill()
		close(release)
	}
	ws.Apply()
	ids := copies(t, ws, address)
	expect.Equal(t, "the number of copies", len(ids), 3)
	expectOnly(t, sim, before, ids)

	other := sim.Workspace(t).Write(config)
	other.Try("apply").ExpectError("already exists", `id = "t"`)
	other.Write(config + "import {\nto = pve_k8s_template.t\nid = \"t\"\n}")
	expect.Equal(t, "the number of writes", len(sim.WritesDuring(func() { other.Apply() })), 0)
	expect.Equal(t, "the imported copies", fmt.Sprint(copies(t, other, address)), fmt.Sprint(ids))
}
