package module

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func network(attributes string) string {
	return `network = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", ` + attributes + ` }`
}

func pools(text string) string { return "worker_pools = { " + text + " }" }

// expectInputsRefused wants one error for each input, and none from a resource of the provider.
func expectInputsRefused(t *testing.T, result *testenv.Result, says map[string]string) {
	t.Helper()
	for input, phrase := range says {
		result.ExpectError(input, phrase)
	}
	for _, d := range result.Errors {
		expect.Lacks(t, "an error", d.String(), "pve_k8s_")
	}
}

// The faults themselves are in the tables of function/moduleinput. This shows how both CLIs raise them.
func TestBadInputIsRefusedAtTheFirstPlanByItsOwnNameAndStopsNoDestroy(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		w := start(t)
		before := inventory(w.Sim)
		with := func(edits ...string) *testenv.Workspace {
			return w.ws.Write(call(append([]string{staticCluster, w.loopback(), `control_plane = { count = 1 }`}, edits...)...))
		}
		slips := []string{
			`csi = { storages = { local-lvm = { reclaimPolicy = "Retain" } } }`, network(`api_vip = "192.0.2.10", vlan_tag = 20`), `kubernetes_version = "1.29.3"`,
			`user_data = sensitive("#cloud-config\npassword: [hunter2\n")`, `manifests = { a = { content = "", checksums = "" } }`, `ccm = { enabled = false }`,
			pools(`a = { count = 20, address_block = 1, taint = [] }, b = { count = 20, address_block = 2, taints = ["gpu"] }`),
		}
		with(slips...).Using(cli).AddModule().Run("get")
		result := w.ws.Try("plan")
		expectInputsRefused(t, result, map[string]string{
			"csi.storages.local-lvm.reclaimPolicy": `"reclaim_policy"?`, "network.vlan_tag": `"vlan"?`, "worker_pools.a.taint": `"taints"?`,
			"worker_pools.b.taints[0]": "key=value:Effect", "kubernetes_version": "too old", "user_data": "YAML", "csi: ": "without the CCM",
			"manifests.a.checksums": `"checksum"?`,
		})
		expect.Lacks(t, "the plan", result.String(), "hunter2")
		w.ws.Destroy()

		// Only the resources can tell these, or they are checked apart from the layout.
		broken := []string{`manifests = { b = { content = "a: [" } }`, `addons = { ccm = { install = true, content = "a: [" } }`}
		result = with(append(broken, `csi = { storages = { local-lvn = {} } }`, `control_plane = { count = 1, cores = 1, memory_mib = 1024 }`,
			pools(`a = { count = 3, address_block = 1, storage = "ceph-vn" }`))...).Try("plan")
		expectInputsRefused(t, result, map[string]string{
			"worker_pools.a.storage": "ceph-vn", "control_plane.cores": "cores to 2 or more", "control_plane.memory_mib": "memory_mib to 2048 or more",
			"manifests.b.content": "YAML", "addons.ccm.content": "YAML", "csi.storages.local-lvn": "local-lvm",
		})
		expect.Equal(t, "errors about the pool's storage", strings.Count(fmt.Sprint(result.Errors), "worker_pools.a.storage is refused"), 1)

		result = with(append(broken, `csi = sensitive({ storages = { local-lvn = {} } })`, `control_plane = { count = 1, storage = "local-lvm", ha = true }`)...).Try("plan")
		result.ExpectError("control_plane.ha", "local-lvm is local")
		expect.Lacks(t, "the plan", result.String(), "sensitive values")

		// An input may be made from the addresses, and from what is not known until apply.
		w.ws.WriteFile("more.tf", `resource "terraform_data" "later" { input = 3 }`)
		with(`user_data = "#cloud-config\nruncmd: [echo ${module.cluster.addresses["prod-cp-1"]}]\n"`,
			`control_plane = { count = 1, cores = terraform_data.later.output, ha = false }`, `storage = terraform_data.later.output > 0 ? "ceph-vm" : "local-lvm"`).Apply()
		expect.Equal(t, "the cores", w.API.VMNamed("prod-cp-1").Config["cores"], "3")
		expect.Equal(t, "the user data has the address", strings.Contains(unpacked(w.guest("prod-cp-1").UserData), "echo 192.0.2.11"), true)

		_, stops := w.during(func() {
			with(slips...).Try("apply", "-target=module.cluster.pve_k8s_node_vm.control_plane").ExpectError("network.vlan_tag")
		})
		expect.Same(t, "stops", stops)
		with(broken...).Plan("-destroy")
		with(`manifests = { b = "kind: Namespace" }`, `addons = { cni = { install = "no" } }`).Plan("-destroy")
		with(slips...)
		w.expectCleanDestroy(before)
	})
}

func TestTheModulesOwnTestsPass(t *testing.T) {
	t.Parallel()
	result := testenv.Start(t).Workspace(t).CopyFiles("modules/cluster", ".").Run("test", "-no-color")
	if !strings.Contains(result.Stdout, "Success!") || strings.Contains(result.Stdout, " 0 passed") {
		t.Fatal(result.Stdout)
	}
}
