package module

import (
	"testing"

	"terraform-provider-pve/internal/testenv"
	"terraform-provider-pve/internal/testenv/expect"
)

func TestThePlansCommandsTakeABareTokenToACluster(t *testing.T) {
	t.Parallel()
	w := start(t, testenv.WithBareToken())
	w.ws.Env["PVE_API_TOKEN"] = w.Token(testenv.BareToken)
	w.ws.AddModule().Write(call(`name = "prod"
		distribution = "k3s"
		kubernetes_version = "1.34.3"
		storage = "ceph-vm"
		network = { bridge = "vmbr0", api_vip = "192.0.2.10" }
		control_plane = { count = 3 }
		worker_pools = { general = { count = 1 } }
		csi = { storages = { local-lvm = { default = true } } }`, w.image(), w.loopback())).Run("get")
	for round := 1; ; round++ {
		result := w.ws.Try("plan")
		if len(result.Errors) == 0 {
			expect.Lacks(t, "the plan", result.String(), "No storage local-lvm")
			break
		}
		if round == 10 || !w.RunPrintedGrants(result) {
			t.Fatalf("plan %d leads no further: %s", round, result)
		}
	}
	w.ws.Apply()
	expect.Equal(t, "the number of Nodes", len(w.k.NodeNames()), 4)
	w.ws.ExpectEmptyPlan()
	w.ws.Destroy()
	expect.Same(t, "the VMs", w.API.VMNames())
}
