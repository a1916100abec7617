package module

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const clusterAddress = "module.cluster.pve_k8s_cluster.this[0]"

func worker(name string) string { return `module.cluster.pve_k8s_node_vm.worker["` + name + `"]` }

func TestTheShortestCallEndsInAKubeconfig(t *testing.T) {
	t.Parallel()
	w := start(t)
	before := inventory(w.Sim)
	w.ws.AddModule().Write(call(w.loopback(), w.image(), `
		name = "prod"
		distribution = "k3s"
		kubernetes_version = "1.34.3"
		storage = "ceph-vm"
		network = { bridge = "vmbr0", api_vip = "10.20.0.10" }
		control_plane = { count = 3, cores = 4, memory_mib = 8192 }
		worker_pools = { general = { count = 3, cores = 8, memory_mib = 16384, disk_gib = 80 } }
		csi = { storages = { local-lvm = { default = true } } }`) + `
		output "cluster" {
			value = module.cluster
			sensitive = true
		}`).Run("get")
	w.ws.Apply()

	expect.Equal(t, "the number of Nodes", len(w.k.NodeNames()), 6)
	vm, output := w.API.VMNamed("prod-general-3"), w.ws.Output("cluster")
	expect.Equal(t, "a worker's hardware", vm.Pool+" "+vm.Config["cores"]+" "+vm.Config["memory"]+" "+vm.Option("scsi0", "size"), "prod 8 16384 80G")
	expect.Equal(t, "its leased address", output.Get("nodes.prod-general-3.ipv4_address").String(), w.guest("prod-general-3").Addresses[0].String())
	for _, name := range []string{"kubeconfig", "ccm_helm_values", "csi_helm_values", "join"} {
		expect.Equal(t, name+" is null", output.Get(name).IsNull(), false)
	}
	if state := w.ws.Resource(worker("prod-general-1")).Get("cloud_init").String(); len(state) > len(w.guest("prod-general-1").UserData)/10 {
		t.Errorf("a node's state has %d bytes of cloud-init data", len(state))
	}
	w.ws.ExpectEmptyPlan()

	w.k.Deployment("web", 3)
	w.k.Budget("web", 3)
	_, stops := w.during(func() { w.expectCleanDestroy(before) })
	expect.Equal(t, "the order of the teardown", roles(stops), "wwwccc")
}

var bootstrapToken = regexp.MustCompile(`token: "?([a-z0-9]{6})\.([a-z0-9]{16})`)

func TestEditsTouchOnlyTheNodesThatTheyName(t *testing.T) {
	t.Parallel()
	w := start(t)
	lines := []string{staticCluster, w.loopback(), `rollout = { rebuild = true, max_unavailable = 2 }`}
	edit := func(more ...string) *testenv.Workspace {
		lines = append(lines, more...)
		return w.ws.Write(call(lines...))
	}
	// A pool's user data is often a secret, which must not make the nodes' names one.
	const general = `general = { count = 3, address_block = 2, user_data = sensitive("#cloud-config\nruncmd: [my-own-step]\n") }`
	edit(`worker_pools = { ` + general + ` }`).Using(testenv.Terraform).AddModule().Run("get")
	w.ws.Apply()
	expect.Equal(t, "the pool's user data arrived", strings.Contains(unpacked(w.guest("prod-general-1").UserData), "my-own-step"), true)
	expect.Equal(t, "how many may roll at once", w.ws.Resource(worker("prod-general-1")).Get("rollout.max_unavailable").Int(), 2)
	first := bootstrapToken.FindString(unpacked(w.guest("prod-general-1").UserData))

	boots, stops := w.during(func() {
		plan := edit(
			`worker_pools = { a = { count = 1, address_block = 1, data_disks = { logs = { size_gib = 1 } } }, `+general+` }`,
			`node_overrides = { prod-general-2 = { removed = true } }`,
			`secrets = { token_rotation = "2", client_certificate_days = 30 }`,
		).Plan()
		for _, warning := range plan.Warnings {
			expect.Equal(t, "the plan speaks of a rebuild in "+warning.Summary, strings.Contains(warning.Summary, "erased"), false)
		}
		w.ws.Apply(testenv.PlanFile)
	})
	expect.Same(t, "boots", boots, "prod-a-1")
	expect.Same(t, "stops", stops, "prod-general-2")
	expect.Equal(t, "the new worker's data disk", w.API.VMNamed("prod-a-1").Option("virtio1", "size"), "1G")
	token := bootstrapToken.FindStringSubmatch(unpacked(w.guest("prod-a-1").UserData))
	if token == nil || token[0] == first {
		t.Fatalf("the new worker has the token %q, and the first had %q", token, first)
	}
	expect.Equal(t, "the rotated token in the cluster", w.secret("kube-system", "bootstrap-token-"+token[1], "token-secret"), token[2])

	edit(`control_plane = { count = 4 }`, `node_overrides = { prod-general-2 = { removed = true }, prod-cp-1 = { removed = true } }`).Apply()
	expect.Same(t, "Nodes", w.k.NodeNames(), "prod-a-1", "prod-cp-2", "prod-cp-3", "prod-cp-4", "prod-general-1", "prod-general-3")
	expect.Same(t, "VMs under HA", w.underHA(), "prod-cp-2", "prod-cp-3", "prod-cp-4")
	expect.Equal(t, "the new control plane initialises", bytes.Contains(w.guest("prod-cp-4").MetaData, []byte("cluster-init")), false)
	w.ws.UnderEachCLI(func() { w.ws.ExpectEmptyPlan() })
}

func TestAnUpgradeRebuildsControlPlanesFirstAndTheAPIStaysPut(t *testing.T) {
	t.Parallel()
	w := start(t)
	base := []string{staticCluster, w.loopback(), `rollout = { rebuild = true }`,
		`worker_pools = { new = { count = 1, address_block = 1 }, old = { count = 1, address_block = 2, kubernetes_version = "1.33.5" } }`}
	with := func(lines ...string) *testenv.Workspace { return w.ws.Write(call(slices.Concat(base, lines)...)) }
	with(`kubernetes_version = "1.33.5"`).AddModule().Run("get")
	w.ws.Apply()

	boots, _ := w.during(func() { with().Apply().ExpectWarning("The boot disk of prod-", "will be erased") })
	expect.Equal(t, "the order of rebuilds", roles(boots), "cccw")
	expect.Equal(t, "the rebuilt worker has the new version", strings.Contains(unpacked(w.guest("prod-new-1").UserData), "1.34.3"), true)
	w.ws.ExpectEmptyPlan()

	with(`network = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", api_vip = "192.0.2.9" }`).
		Try("plan").ExpectError("endpoint_moved_from")
	with(`worker_pools = { new = { count = 1, address_block = 1 } }`).Plan().
		ExpectActions(map[string]string{worker("prod-old-1"): "delete", clusterAddress: "update"})
}
