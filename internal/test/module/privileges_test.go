package module

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// startBare is a Proxmox as it was installed, and a workspace whose token has no privilege.
func startBare(t *testing.T, options ...testenv.Option) *world {
	w := start(t, append(options, testenv.WithBareToken(), testenv.WithStockStorage())...)
	w.ws.Env["PVE_API_TOKEN"] = w.Token(testenv.BareToken)
	return w
}

// The workers are on a local storage and their template on a shared one, so they have to migrate.
func TestThePlansCommandsTakeABareTokenToAClusterAndBack(t *testing.T) {
	t.Parallel()
	w := startBare(t)
	w.ws.AddModule().Write(call(`name = "prod"
		distribution = "k3s"
		kubernetes_version = "1.34.3"
		storage = "ceph-vm"
		network = { bridge = "vmbr0", api_vip = "192.0.2.10" }
		control_plane = { count = 1 }
		worker_pools = { general = { count = 3, storage = "local-lvm" } }
		csi = { storages = { local-lvm = { default = true } } }`, w.image(), w.loopback())).Run("get")
	w.ws.ApplyPastingGrants(w.Sim)
	expect.Equal(t, "the number of Nodes", len(w.k.NodeNames()), 4)
	w.ws.ExpectEmptyPlan()

	// Something stays in the state, so the second destroy first plans to make the pool again.
	w.ws.Destroy("-target=module.cluster.pve_pool.this")
	expect.Same(t, "the VMs", w.API.VMNames())
	expect.Lacks(t, "the second destroy", w.ws.Destroy().String(), "not ready")
}

func TestThePlansCommandsTakeABareTokenThroughTheDemo(t *testing.T) {
	t.Parallel()
	w := startBare(t)
	w.ws.Env["TF_VAR_kubeconfig"], w.ws.Env["TF_VAR_workers"] = w.KubeconfigFile(), "1"
	w.ws.UseExample("demo", override("cluster", "control_plane = { count = 1 }")).ApplyPastingGrants(w.Sim)
	expect.Same(t, "Nodes", w.k.NodeNames(), "demo-cp-1", "demo-general-1")
}

// A targeted run leaves out the data source that raises the module's one error.
func TestATargetedReplacementIsRefusedBeforeItsNodeGoes(t *testing.T) {
	t.Parallel()
	const worker = `module.cluster.pve_k8s_node_vm.worker["prod-a-1"]`
	w := startBare(t)
	lone := []string{staticCluster, w.loopback(), `control_plane = { count = 1 }`, `rollout = { replace = true }`}
	w.ws.AddModule().Write(call(append(lone, `worker_pools = { a = { count = 1, address_block = 1 } }`)...)).Run("get")
	w.ws.ApplyPastingGrants(w.Sim)
	before := w.guest("prod-a-1").UUID

	w.ws.Write(call(append(lone, `worker_pools = { a = { count = 1, address_block = 1, storage = "local-lvm" } }`)...))
	w.ws.Try("apply", "-target="+worker).ExpectError("may not create prod-a-1", "pveum")
	w.ws.Run("taint", worker)
	w.ws.Try("apply", "-target="+worker).ExpectError("may not create prod-a-1", "pveum")
	expect.Equal(t, "the worker's VM", w.guest("prod-a-1").UUID, before)
}
