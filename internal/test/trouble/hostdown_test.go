package trouble

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

// downImage serves a small raw disk, and returns the image argument for it.
func downImage(t *testing.T) string {
	disk := make([]byte, 1<<20)
	disk[510], disk[511] = 0x55, 0xaa
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(disk) }))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`image = { url = "%s/node.raw", checksum = "sha256:%x" }`, server.URL, sha256.Sum256(disk))
}

func downExpectOnly(t *testing.T, result *testenv.Result, address string) {
	t.Helper()
	if slices.ContainsFunc(result.Errors, func(d testenv.Diagnostic) bool { return d.Address != "" && d.Address != address }) || len(result.Errors) != 1 {
		t.Fatalf("only %s should fail, but %s", address, result)
	}
}

func TestTheModuleWorksAroundAHostThatIsDown(t *testing.T) {
	t.Parallel()
	k := kubeenv.Start(t)
	sim := testenv.Start(t, testenv.WithKubernetes(k))
	ws, image := reattach.Provider(t, sim.Workspace(t)).AddModule(), downImage(t)
	cluster := func(pools string) *testenv.Workspace {
		return ws.Writef(`module "cluster" {
			source             = "./modules/cluster"
			name               = "prod"
			distribution       = "kubeadm"
			kubernetes_version = "1.34.3"
			%s
			storage        = "local-lvm"
			network        = { sdn = { name = "prod", cidr = "10.20.0.0/24" }, dns = ["192.0.2.53"], api_vip = "10.20.0.10" }
			firewall       = {}
			control_plane  = { count = 3, storage = "ceph-vm" }
			worker_pools   = { %s }
			csi            = { storages = { local-lvm = { default = true } } }
			kubernetes     = { config_path = %q }
			etcd           = { external = true }
			install_addons = false
		}`, image, pools, k.KubeconfigFile())
	}
	const (
		lost    = `lost = { count = 1, address_block = 1, hosts = ["pve3"] }, `
		old     = `old = { count = 1, address_block = 2, hosts = ["pve2"] }, `
		added   = `added = { count = 1, address_block = 3 }, `
		address = `module.cluster.pve_k8s_node_vm.worker["prod-lost-1"]`
	)
	cluster(lost + old).Run("get")
	ws.Apply()

	sim.TakeDown("pve3")
	ws.ExpectEmptyPlan().ExpectWarning("prod-lost-1 keeps its last known state").ExpectWarning("A copy of the template", "pve3 is down")

	cluster(lost + old + added).Apply()
	if !slices.Contains(k.NodeNames(), "prod-added-1") {
		t.Fatalf("the new worker did not join: the Nodes are %q", k.NodeNames())
	}

	downExpectOnly(t, cluster(added).Try("apply").ExpectError("is down", "PVE_FORCE_REMOVAL=prod-lost-1"), address)
	if names := k.NodeNames(); slices.Contains(names, "prod-old-1") || !slices.Contains(ws.Addresses(), address) {
		t.Fatalf("want prod-old-1 removed and prod-lost-1 kept, but the Nodes are %q and the state has %q", names, ws.Addresses())
	}

	sim.BringUp("pve3")
	ws.Apply()
	if names := sim.API.VMNames(); slices.Contains(names, "prod-lost-1") || slices.Contains(names, "prod-old-1") {
		t.Fatalf("the VMs are %q", names)
	}
}

const downResources = `
	resource "pve_k8s_template" "t" {
		name    = "node"
		storage = "local-lvm"
		IMAGE
	}
	resource "pve_sdn_network" "n" {
		name = "prod"
		cidr = "10.50.0.0/24"
		mtu  = var.mtu
	}
	resource "pve_k8s_node_vm" "n" {
		count       = 3
		cluster     = "test"
		name        = "n-${count.index}"
		vm_id       = 200 + count.index
		template    = var.stranded && count.index == 0 ? "stranded" : pve_k8s_template.t.ref
		storage     = "ceph-vm"
		hosts       = ["pve${count.index + 1}"]
		description = var.edited && count.index != 1 ? "edited" : "first"
	}
	resource "pve_k8s_node_vm" "added" {
		count    = var.edited ? 1 : 0
		cluster  = "test"
		name     = "added"
		template = pve_k8s_template.t.ref
		firewall = { cluster_cidrs = ["192.0.2.0/24"] }
	}
	resource "pve_k8s_template" "added" {
		count   = var.edited ? 1 : 0
		name    = "added"
		storage = "local-lvm"
		IMAGE
	}
	resource "pve_ha_group" "g" {
		name   = "g"
		vm_ids = var.edited ? [200, 202] : [200]
		depends_on = [pve_k8s_node_vm.n]
	}
	resource "pve_k8s_snapshot" "all" {
		name   = "all"
		vm_ids = pve_k8s_node_vm.n[*].vm_id
	}
	resource "pve_k8s_snapshot" "added" {
		count  = var.edited ? 1 : 0
		name   = "added"
		vm_ids = pve_k8s_node_vm.added[*].vm_id
	}
	resource "pve_ceph_client" "c" {
		count = var.edited ? 2 : 1
		name  = "c${count.index}"
		pool  = { name = "c${count.index}" }
	}
	resource "pve_ccm_token" "t" {
		count   = var.edited ? 2 : 1
		cluster = count.index == 0 ? "other" : "test"
	}
	data "pve_hosts" "all" {}
	data "pve_k8s_nodes" "all" { cluster = "test" }
	resource "pve_k8s_template" "stranded" {
		name    = "stranded"
		storage = "ceph-vm"
		hosts   = ["pve2"]
		IMAGE
	}
	variable "mtu" { default = 1450 }
	variable "stranded" { default = false }
	variable "edited" { default = false }`

func TestEveryResourceWorksAroundAHostThatIsDown(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*testenv.Sim){
		"for long": func(sim *testenv.Sim) { sim.TakeDown("pve2") },
		// As in the seconds before the cluster notices, or when only pveproxy has died.
		"but listed as online": func(sim *testenv.Sim) {
			sim.Inject(pvesim.Fault{Path: "^/nodes/pve2/", Status: 595, Message: "No route to host"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim := testenv.Start(t, testenv.WithSSH(), testenv.WithTimeScale(0.001))
			ws := reattach.Provider(t, sim.Workspace(t)).Write(strings.ReplaceAll(downResources, "IMAGE", downImage(t)))
			ws.Apply()

			fail(sim)
			ws.ExpectEmptyPlan().ExpectWarning("n-1 keeps its last known state").ExpectWarning("Snapshot all of VM 201 was not refreshed").
				ExpectWarning("Hosts lack the bridge prod", "pve2").ExpectWarning("Nodes of test on pve2 are not listed")
			ws.Plan("-destroy")
			ws.Plan("-var=stranded=true").ExpectWarning("Template stranded may be on a host that is down", "pve_k8s_node_vm.n[0]")

			ws.Env["TF_VAR_edited"] = "true"
			if sim.HostDown("pve2") { // One that is listed as online gets a minute to bring its bridge up.
				ws.Env["TF_VAR_mtu"] = "1400"
			}
			ws.Apply()
			var edited struct{ Description string }
			if sim.API.Get(&edited, "/nodes/pve3/qemu/202/config"); !strings.HasPrefix(edited.Description, "edited") {
				t.Errorf("n-2 has the description %q", edited.Description)
			}
			sim.API.Get(new(map[string]any), "/cluster/ha/resources/vm:202")
			if host := ws.Resource("pve_k8s_node_vm.added[0]").Get("host").String(); host != "pve1" && host != "pve3" {
				t.Errorf("the new node is on %q", host)
			}
			ws.ExpectEmptyPlan()
		})
	}
}
