package module

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const clusterAddress = "module.cluster.pve_k8s_cluster.this[0]"

func worker(name string) string { return `module.cluster.pve_k8s_node_vm.worker["` + name + `"]` }

// The workers are on a local storage and their template on a shared one, so they have to migrate.
func TestThePlansCommandsTakeABareTokenThroughAShortCallToAKubeconfigAndBack(t *testing.T) {
	t.Parallel()
	w := startBare(t)
	before := inventory(w.Sim)
	w.ws.AddModule().Write(call(w.loopback(), w.image(), `
		name = "prod"
		distribution = "k3s"
		kubernetes_version = "1.34.3"
		storage = "ceph-vm"
		network = { bridge = "vmbr0", api_vip = "10.20.0.10" }
		control_plane = { count = 3, cores = 4, memory_mib = 8192 }
		worker_pools = { general = { count = 3, cores = 8, memory_mib = 16384, disk_gib = 80, storage = "local-lvm" } }
		csi = { storages = { local-lvm = { default = true } } }`) + allOutputs).Run("get")
	w.ws.ApplyPastingGrants(w.Sim)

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
	_, stops := w.during(func() { w.expectBareDestroy(before) })
	expect.Equal(t, "the order of the teardown", roles(stops), "wwwccc")
}

var bootstrapToken = regexp.MustCompile(`token: "?([a-z0-9]{6})\.([a-z0-9]{16})`)

func TestEditsTouchOnlyTheNodesThatTheyNameAndAnUpgradeTakesControlPlanesFirst(t *testing.T) {
	t.Parallel()
	w := start(t)
	// A pool's user data is often a secret, which must not make the nodes' names one.
	const general = `general = { count = 3, address_block = 2, user_data = sensitive("#cloud-config\nruncmd: [my-own-step]\n") }`
	w.ws.Using(testenv.Terraform)
	e := w.create(`kubernetes_version = "1.33.5"`, `rollout = { rebuild = true, max_unavailable = 2 }`, pools(general))
	expect.Equal(t, "the pool's user data arrived", strings.Contains(unpacked(w.guest("prod-general-1").UserData), "my-own-step"), true)
	expect.Equal(t, "how many may roll at once", w.ws.Resource(worker("prod-general-1")).Get("rollout.max_unavailable").Int(), 2)
	first := bootstrapToken.FindString(unpacked(w.guest("prod-general-1").UserData))

	boots, stops := w.during(func() {
		plan := e.edit(
			pools(`a = { count = 1, address_block = 1, kubernetes_version = "1.33.5", data_disks = { logs = { size_gib = 1 } } }, `+general),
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

	e.edit(`control_plane = { count = 4 }`, `node_overrides = { prod-general-2 = { removed = true }, prod-cp-1 = { removed = true } }`).Apply()
	expect.Same(t, "Nodes", w.k.NodeNames(), "prod-a-1", "prod-cp-2", "prod-cp-3", "prod-cp-4", "prod-general-1", "prod-general-3")
	expect.Same(t, "VMs under HA", w.underHA(), "prod-cp-2", "prod-cp-3", "prod-cp-4")
	expect.Equal(t, "the new control plane initialises", bytes.Contains(w.guest("prod-cp-4").MetaData, []byte("cluster-init")), false)
	w.ws.Using(testenv.Tofu).ExpectEmptyPlan()

	// The pool a keeps its own version.
	boots, _ = w.during(func() {
		e.edit(`kubernetes_version = "1.34.3"`).Apply().ExpectWarning("The boot disk of prod-", "will be erased")
	})
	expect.Equal(t, "the order of rebuilds", roles(boots), "cccww")
	expect.Equal(t, "a rebuilt worker has the new version", strings.Contains(unpacked(w.guest("prod-general-1").UserData), "1.34.3"), true)
	w.ws.Using(testenv.Terraform).ExpectEmptyPlan()

	e.try(network(`api_vip = "192.0.2.9"`)).Using(testenv.Tofu).Try("plan").ExpectError("endpoint_moved_from")
	e.try(pools(general)).Plan().ExpectActions(map[string]string{worker("prod-a-1"): "delete", clusterAddress: "update"})
}
