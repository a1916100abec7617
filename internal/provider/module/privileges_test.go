package module

import (
	"testing"

	"terraform-provider-pve/internal/testenv"
	"terraform-provider-pve/internal/testenv/expect"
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
