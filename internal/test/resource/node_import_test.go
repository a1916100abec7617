package resource

import (
	"fmt"
	"maps"
	"regexp"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const everyRollout = `rollout = { reboot = true, rebuild = true, replace = true }`

// theirVM is n-ID as another provider would have left it, with a CSI volume and none of our defaults.
func theirVM(sim *testenv.Sim, id int) testenv.VM {
	sim.API.Clone(9001, id, fmt.Sprint("n-", id))
	sim.API.Configure(id, "balloon=1024", fmt.Sprintf("ipconfig0=ip=192.0.2.%d/24,gw=192.0.2.1", id), "tags=theirs", "description=Managed by Terraform")
	sim.API.Power(id, "start")
	sim.API.AttachCSIVolume(id, "ceph-vm")
	sim.API.Migrate(id, "pve2")
	return sim.API.VM(id)
}

func adoptedAddress(id int) string { return fmt.Sprint("pve_k8s_node_vm.n", id) }

// adopted is the resource for theirVM, with a template, hosts and user data that it was not built from.
func adopted(id int) string {
	return block("pve_k8s_node_vm", fmt.Sprint("n", id), `cluster = "test"`, fmt.Sprintf(`name = "n-%d"`, id), `template = "long-gone"`,
		fmt.Sprintf(`networks = [{ bridge = "vmbr0", address = "192.0.2.%d/24", gateway = "192.0.2.1" }]`, id), `role = "control-plane"`,
		`memory_mib = 2048`, `storage = "ceph-vm"`, `hosts = ["pve1"]`, `cloud_init = { user_data = "#cloud-config\n{}\n" }`, everyRollout)
}

func TestAVMThatIsImportedOrMovedFromAPeerProviderIsNeitherReplacedNorRestarted(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		sim := testenv.Start(t)
		ws, config := reattach.Provider(t, sim.Workspace(t)).Using(cli), ""
		before, boots := map[int]testenv.VM{}, map[int]string{}
		for id := 120; id <= 124; id++ {
			before[id] = theirVM(sim, id)
			guest, _ := sim.Guest(id)
			boots[id], config = guest.BootID, config+adopted(id)
		}
		ws.AddPeerStandIn()
		peers := block("proxmox_virtual_environment_vm", "old", `id = "123"`, `name = "n-123"`) + block("proxmox_vm_qemu", "old", `id = "pve1/qemu/124"`, `name = "n-124"`)
		ws.Write(peers).Apply()
		ws.Write(peers+adopted(120)).Import(adoptedAddress(120), "120")
		ws.Write(config + importBlock(adoptedAddress(121), "pve1/121") + importBlock(adoptedAddress(122), "pve1/qemu/122") +
			"moved {\nfrom = proxmox_virtual_environment_vm.old\nto = " + adoptedAddress(123) + "\n}\n" +
			"moved {\nfrom = proxmox_vm_qemu.old\nto = " + adoptedAddress(124) + "\n}\n")
		onlyWrite := regexp.MustCompile(`^PUT /nodes/pve2/qemu/12[0-4]/config$`)
		for _, write := range sim.WritesDuring(func() { ws.Apply() }) {
			if !onlyWrite.MatchString(write.Method + " " + write.Path) {
				t.Errorf("the apply wrote %s %s", write.Method, write.Path)
			}
		}
		for id, was := range before {
			after := sim.API.VM(id)
			expect.Contains(t, "the notes", after.Config["description"], "Managed by Terraform\n", "cluster=test")
			after.Config["description"], after.Config["digest"] = was.Config["description"], was.Config["digest"]
			if now, _ := sim.Guest(id); !maps.Equal(after.Config, was.Config) || now.BootID != boots[id] {
				t.Errorf("VM %d restarted, or changed from %v to %v", id, was.Config, after.Config)
			}
			state := ws.Resource(adoptedAddress(id))
			expect.Equal(t, "outdated, host and address", fmt.Sprint(state.Get("outdated"), state.Get("host"), state.Get("ipv4_address")), fmt.Sprint("false pve2 192.0.2.", id))
		}
		ws.ExpectEmptyPlan()
	})
}

func TestTheImportOfANodeSaysWhatDoesNotFit(t *testing.T) {
	sim, ws := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Storages[0].Volumes = []pvesim.Volume{{Name: "snippets/theirs.yaml", Data: []byte("#cloud-config\n")}}
	}))
	for id := 120; id <= 122; id++ {
		theirVM(sim, id)
	}
	imported := func(id int, importID string) string { return adopted(id) + importBlock(adoptedAddress(id), importID) }
	sim.API.Configure(120, "cicustom=user=local:snippets/theirs.yaml")
	ws.Write(imported(120, "120")).Plan().ExpectWarning("n-120 still depends on snippets", "local:snippets/theirs.yaml")

	sim.API.Configure(122, "name=other")
	otherNIC := block("pve_k8s_node_vm", "n121", `cluster = "test"`, `name = "n-121"`, shared, `networks = [{ bridge = "vmbr0", vlan = 5 }]`, everyRollout)
	ws.Write(otherNIC+importBlock(adoptedAddress(121), "121")+imported(122, "122")+imported(123, "9001")+imported(124, "n-1")).Try("plan").
		ExpectError("An import changes nothing", "ip=192.0.2.121/24").ExpectError("An import cannot rename", `"other"`).
		ExpectError("It is a template").ExpectError("pve1/qemu/120")
}

func TestAFinishedNamesakeStopsTheCreateAndALostStateIsRecoveredByThePrintedImport(t *testing.T) {
	sim, lost := start(t)
	lines := []string{shared, static, `tags = ["a"]`, `data_disks = { logs = { size_gib = 1 } }`, `cloud_init = { user_data = "#cloud-config\n{}\n" }`, everyRollout}
	lost.Write(single(append(lines, `vm_id = 120`)...)).Apply()
	before := sim.API.VM(120)
	lost.Write(single(append(lines, `lifecycle { create_before_destroy = true }`)...)).Try("apply", "-replace="+one).ExpectError("Node n-1 already exists")
	ws := reattach.Provider(t, sim.Workspace(t))
	refusal := ws.Write(single(lines...)).Try("apply").ExpectError("Node n-1 already exists", "import {", `id = "120"`)
	expect.Same(t, "the VMs", sim.API.VMNames(), "n-1")
	expect.Equal(t, "the VM", sim.API.VM(120).Status, "running")

	ws.Write(single(append(lines, `vm_id = 120`)...) + printedImport(refusal.Errors[0])).Apply()
	expect.Equal(t, "the VM being unchanged", maps.Equal(sim.API.VM(120).Config, before.Config), true)
	ws.ExpectEmptyPlan()
	ws.Destroy().ExpectWarning("data disks of n-1 will be erased", "logs")
	expect.Same(t, "leftovers", leftovers(sim))
}
