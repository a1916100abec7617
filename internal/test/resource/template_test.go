package resource

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestLocalStorageGetsACopyOfATemplateOnEachHostFromOneDownload(t *testing.T) {
	t.Parallel()
	sim, images := testenv.Start(t, testenv.WithRelease(8)), serveImages(t, map[string][]byte{"/noble.img": testenv.QCOW2(3)})
	before := holdings(sim)
	config := template("t", "local-lvm", images.image("/noble.img", sum(testenv.QCOW2(3)))) + nodeOfTemplate(`hosts = ["pve3"]`)
	ws := reattach.Provider(t, sim.Workspace(t)).Write(config)
	writes := sim.WritesDuring(func() { ws.Apply() })
	ids := templateCopies(t, ws)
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
	expect.Equal(t, "the actions", fmt.Sprint(ws.Apply().Actions), fmt.Sprint(map[string]string{templateAddress: "update"}))
	expect.Equal(t, "the rebuilt copy's host", sim.API.VM(templateCopies(t, ws)["pve1"]).Host, "pve1")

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

func TestANewImageIsBuiltFirstAndTheOldOneStaysForItsLinkedClones(t *testing.T) {
	t.Parallel()
	sim, images := testenv.Start(t), serveImages(t, map[string][]byte{"/1.img": testenv.QCOW2(3), "/2.img": testenv.QCOW2(4)})
	first, second := template("t", "ceph-vm", images.image("/1.img", sum(testenv.QCOW2(3)))), template("t", "ceph-vm", images.image("/2.img", sum(testenv.QCOW2(4))))
	ws := reattach.Provider(t, sim.Workspace(t)).Using(testenv.Terraform).Write(first + nodeOfTemplate("linked_clone = true"))
	ws.Apply()
	old, before := templateCopies(t, ws), holdings(sim)
	expect.Equal(t, "the number of copies", len(old), 1)

	ws.Write(template("t", "ceph-vm", images.image("/2.img", sum(nil))) + nodeOfTemplate("linked_clone = true"))
	ws.Try("apply").ExpectError("does not match its checksum", sum(testenv.QCOW2(4)))
	expectOnly(t, sim, before, nil)

	ws.Write(second+nodeOfTemplate("linked_clone = true")).Apply().ExpectWarning("old template", "is kept")
	expect.Equal(t, "retained_vm_ids", ws.Resource(templateAddress).Get("retained_vm_ids").String(), fmt.Sprintf("[%d]", old["pve1"]))
	expect.Equal(t, "outdated", ws.Resource("pve_k8s_node_vm.n").Get("outdated").Bool(), true)
	ws.ExpectEmptyPlan()

	ws.Write(second).Apply()
	ws.Apply()
	_, kept := sim.API.FindVM(old["pve1"])
	expect.Equal(t, "whether the freed template exists", kept, false)

	sim.API.Clone(templateCopies(t, ws)["pve1"], 500, "by-hand", "full=0")
	ws.Try("destroy").ExpectError("is in use")
	expect.Equal(t, "whether the template exists", sim.API.VM(templateCopies(t, ws)["pve1"]).Template, true)
}

func TestNodesAreRebuiltFromTheTemplateThatTheSameApplyRenews(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	ws := reattach.Provider(t, sim.Workspace(t)).Write(template("t", "local-lvm", `path = "disk"`, `hosts = ["pve2"]`) + nodeOfTemplate("rollout = { rebuild = true }"))
	ws.WriteFile("disk", string(testenv.QCOW2(3)))
	ws.Apply()
	old := templateCopies(t, ws)["pve2"]
	ws.WriteFile("disk", string(testenv.QCOW2(5)))
	if ref := ws.Plan().Change(templateAddress).After.Get("ref").String(); !strings.HasPrefix(ref, "t@") || ref == ws.Resource(templateAddress).Get("ref").String() {
		t.Fatalf("the planned ref is %q", ref)
	}
	ws.Apply(testenv.PlanFile)
	expect.Equal(t, "the node's disk", sim.API.VMNamed("prod-w-1").Option("scsi0", "size"), "5G")
	_, kept := sim.API.FindVM(old)
	expect.Equal(t, "whether the old template exists", kept, false)
}

func TestABootISOGivesAnEmptyDiskAndStaysWhileAVMHasIt(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	before, config := holdings(sim), template("t", "ceph-vm", `path = "talos.iso"`, `hosts = ["pve1", "pve2"]`)
	ws := reattach.Provider(t, sim.Workspace(t)).Write(config + nodeOfTemplate(`hosts = ["pve2"]`))
	ws.WriteFile("talos.iso", strings.Repeat("\x00", 0x8001)+"CD001")
	ws.Apply()
	expect.Equal(t, "the number of copies, the ISO being local", len(templateCopies(t, ws)), 2)
	vm := sim.API.VMNamed("prod-w-1")
	expect.Equal(t, "the node", fmt.Sprintln(vm.Status, vm.Option("scsi0", "size"), vm.Config["boot"], vm.Option("ide0", "media")), "running 10G order=scsi0;ide0 cdrom\n")

	if err := os.Remove(filepath.Join(ws.Dir, "talos.iso")); err != nil {
		t.Fatal(err)
	}
	ws.ExpectEmptyPlan()
	sim.API.Clone(templateCopies(t, ws)["pve1"], 500, "by-hand", "full=1")
	ws.Try("destroy").ExpectError("is in use", "its ISO")
	// It goes between the listing and the look at its drives, as in a destroy of many things.
	sim.Inject(pvesim.Fault{Method: http.MethodGet, Path: "/qemu/500/(pending|config)", Times: 1, Before: func() { sim.API.DeleteVM(500) }})
	ws.Destroy()
	expectOnly(t, sim, before, nil)
}

func withChains(w *pvesim.World) {
	images, chain := []string{"images"}, map[string]string{"snapshot-as-volume-chain": "1"}
	w.Storages = append(w.Storages,
		pvesim.Storage{ID: "san", Type: "lvm", Shared: true, Content: images, Settings: chain},
		pvesim.Storage{ID: "plain", Type: "lvm", Shared: true, Content: images},
		pvesim.Storage{ID: "raid", Type: "lvm", Content: images, Settings: chain},
		pvesim.Storage{ID: "nas", Type: "nfs", Content: images},
		pvesim.Storage{ID: "files", Type: "dir", Path: "/files", Content: images, Hosts: []string{"pve3"}})
}

func TestNodesOnVolumeChainsAndFilesCanTakeSnapshots(t *testing.T) {
	t.Parallel()
	raw := make([]byte, 4<<20)
	sim, images := testenv.Start(t, testenv.WithWorld(withChains)), serveImages(t, map[string][]byte{"/raw.img": raw, "/noble.img": testenv.QCOW2(3)})
	config := template("san", "san", images.image("/raw.img", sum(raw))) + template("plain", "plain", images.image("/raw.img", sum(raw))) +
		template("raid", "raid", images.image("/noble.img", sum(testenv.QCOW2(3))), `hosts = ["pve1", "pve3"]`)
	nodes := map[string]string{
		"san": "pve_k8s_template.san.ref", "plain": "pve_k8s_template.plain.ref", "raid": "pve_k8s_template.raid.ref",
		"nas": `"ubuntu-shared"`, "files": `"ubuntu-shared"`,
	}
	for storage, ref := range nodes {
		config += fmt.Sprintf(`resource "pve_k8s_node_vm" %q {
			cluster    = "prod"
			name       = "on-%[1]s"
			storage    = %[1]q
			template   = %s
			hosts      = ["pve3"]
			wait_for   = "running"
			data_disks = { logs = { size_gib = 1 } }
			cloud_init = { user_data = "#cloud-config\nruncmd: [first]\n" }
			rollout    = { rebuild = true }
		}`+"\n", storage, ref)
	}
	ws := reattach.Provider(t, sim.Workspace(t))
	for _, command := range []string{"first", "rebuilt"} {
		ws.Write(strings.ReplaceAll(config, "[first]", "["+command+"]")).Apply()
		for storage := range nodes {
			vm := sim.API.VMNamed("on-" + storage)
			guest, _ := sim.Guest(vm.ID)
			expect.Contains(t, vm.Name+"'s user data", string(guest.UserData), command)
			path := fmt.Sprintf("/nodes/%s/qemu/%d/snapshot", vm.Host, vm.ID)
			if err := sim.API.TryTask("POST", path, "snapname=probe"); (err != nil) != (storage == "plain") {
				t.Fatalf("a snapshot of %v: %v", vm.Config, err)
			} else if err == nil {
				sim.API.Do("DELETE", path+"/probe")
			}
		}
	}
	ws.Write(config+strings.ReplaceAll(nodeOfTemplate(`hosts = ["pve2"]`), ".t.", ".raid.")).Try("plan").
		ExpectError("off local LVM", "a copy of the template on pve2")
}
