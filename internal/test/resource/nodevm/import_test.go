package nodevm_test

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const everyRollout = `rollout = { reboot = true, rebuild = true, replace = true }`

// theirVM is n-1 as another provider would have left it, with a CSI volume and none of our defaults.
func theirVM(sim *testenv.Sim) testenv.VM {
	sim.API.Clone(9001, 120, "n-1")
	sim.API.Configure(120, "balloon=1024", "ipconfig0=ip=192.0.2.21/24,gw=192.0.2.1", "tags=theirs", "description=Managed by Terraform")
	sim.API.Power(120, "start")
	sim.API.AttachCSIVolume(120, "ceph-vm")
	sim.API.Migrate(120, "pve2")
	return sim.API.VM(120)
}

func expectAdopted(t *testing.T, sim *testenv.Sim, ws *testenv.Workspace, before testenv.VM) {
	t.Helper()
	boot, _ := sim.Guest(120)
	for _, write := range sim.WritesDuring(func() { ws.Apply() }) {
		expect.Equal(t, "a write", write.Method+" "+write.Path, "PUT /nodes/pve2/qemu/120/config")
	}
	after := sim.API.VM(120)
	expect.Contains(t, "the notes", after.Config["description"], "Managed by Terraform\n", "cluster=test")
	after.Config["description"], after.Config["digest"] = before.Config["description"], before.Config["digest"]
	if now, _ := sim.Guest(120); !maps.Equal(after.Config, before.Config) || now.BootID != boot.BootID {
		t.Errorf("the VM restarted, or changed from %v to %v", before.Config, after.Config)
	}
	state := ws.Resource(one)
	expect.Equal(t, "outdated, host and address", fmt.Sprint(state.Get("outdated"), state.Get("host"), state.Get("ipv4_address")), "false pve2 192.0.2.21")
	ws.ExpectEmptyPlan()
}

var adopted = single(`template = "long-gone"`, static, `role = "control-plane"`, `memory_mib = 2048`, `storage = "ceph-vm"`, `hosts = ["pve1"]`,
	`cloud_init = { user_data = "#cloud-config\n{}\n" }`, everyRollout)

func TestAnImportedVMIsNeitherReplacedNorRestarted(t *testing.T) {
	t.Parallel()
	for id, cli := range map[string]testenv.CLI{"120": testenv.Tofu, "pve1/120": testenv.Terraform, "pve1/qemu/120": testenv.Tofu} {
		t.Run(id, func(t *testing.T) {
			sim, ws := start(t)
			before := theirVM(sim)
			if ws.Using(cli).Write(adopted); id == "120" {
				ws.Import(one, id)
			} else {
				ws.Write(adopted + fmt.Sprintf("import {\nto = %s\nid = %q\n}\n", one, id))
			}
			expectAdopted(t, sim, ws, before)
		})
	}
}

func TestAVMMovesFromAPeerProviderInPlace(t *testing.T) {
	t.Parallel()
	peerDir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", filepath.Join(peerDir, "terraform-provider-proxmox"), "terraform-provider-pve/internal/test/testenv/standin")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	const peer = "terraform.local/peer/proxmox"
	for resource, id := range map[string]string{"proxmox_virtual_environment_vm": "120", "proxmox_vm_qemu": "pve1/qemu/120"} {
		t.Run(resource, func(t *testing.T) {
			testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
				sim := testenv.Start(t)
				before := theirVM(sim)
				ws := sim.Workspace(t).Using(cli)
				ws.AddProvider("proxmox", peer, peerDir)
				ws.Writef("resource %q \"old\" {\nid = %q\nname = \"n-1\"\n}\n", resource, id).Apply()
				ws.Write(adopted + fmt.Sprintf("moved {\nfrom = %s.old\nto = %s\n}\n", resource, one))
				expectAdopted(t, sim, ws, before)
			})
		})
	}
}

func TestAnImportSaysWhatDoesNotFit(t *testing.T) {
	sim, ws := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Storages[0].Volumes = []pvesim.Volume{{Name: "snippets/theirs.yaml", Data: []byte("#cloud-config\n")}}
	}))
	theirVM(sim)
	sim.API.Configure(120, "cicustom=user=local:snippets/theirs.yaml")
	plan := func(id, config string) *testenv.Result {
		return ws.Write(config + fmt.Sprintf("import {\nto = %s\nid = %q\n}\n", one, id)).Try("plan")
	}
	plan("120", adopted).ExpectSuccess().ExpectWarning("n-1 still depends on snippets", "local:snippets/theirs.yaml")
	plan("120", single(shared, `networks = [{ bridge = "vmbr0", vlan = 5 }]`, everyRollout)).ExpectError("An import changes nothing", "ip=192.0.2.21/24")
	plan("9001", adopted).ExpectError("It is a template")
	plan("n-1", adopted).ExpectError("pve1/qemu/120")
	sim.API.Configure(120, "name=other")
	plan("120", adopted).ExpectError("An import cannot rename", `"other"`)
}

func TestALostStateIsRecoveredByThePrintedImportBlock(t *testing.T) {
	sim, lost := start(t)
	config := single(shared, static, `vm_id = 120`, `tags = ["a"]`, `data_disks = { logs = { size_gib = 1 } }`, `cloud_init = { user_data = "#cloud-config\n{}\n" }`, everyRollout)
	lost.Write(config).Apply()
	before := sim.API.VM(120)
	ws := sim.Workspace(t).Write(config + "import {\nto = " + one + "\nid = \"120\"\n}\n")
	ws.Apply()
	expect.Equal(t, "the VM being unchanged", maps.Equal(sim.API.VM(120).Config, before.Config), true)
	ws.ExpectEmptyPlan()
	ws.Destroy()
	expect.Same(t, "leftovers", leftovers(sim))
}
