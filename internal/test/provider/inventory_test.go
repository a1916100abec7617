package provider

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
)

func wantValues(t *testing.T, value testenv.Value, wants map[string]string) {
	t.Helper()
	for path, want := range wants {
		if got := value.Get(path).String(); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}

func TestHostsTellCapacityStoragesAndRelease(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithRelease(8), testenv.WithHosts(3, 64), testenv.WithWorld(func(w *pvesim.World) {
		w.VMs = append(w.VMs, pvesim.VM{ID: 200, Host: "pve2", Config: map[string]string{"memory": "8192"}})
	}))
	sim.TakeDown("pve3")
	ws := reattach.Provider(t, sim.Workspace(t)).Write("data \"pve_hosts\" \"all\" {}\noutput \"all\" { value = data.pve_hosts.all }")
	ws.Apply()
	wantValues(t, ws.Output("all"), map[string]string{
		"region": "pve-dc1", "release": "8.4", "online_hosts": `["pve1","pve2"]`, "hosts.pve3.online": "false",
		"hosts.pve2.memory_mib": "65536", "hosts.pve2.committed_memory_mib": "8192", "hosts.pve1.committed_memory_mib": "0",
		"hosts.pve1.storages.ceph-vm.shared": "true", "hosts.pve1.storages.local.content": `["import","iso","snippets"]`,
	})
}

func TestNodesListOneClusterAndItsCrowdedControlPlanes(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	reattach.Provider(t, sim.Workspace(t)).Write(`resource "pve_k8s_node_vm" "n" {
  count    = 4
  cluster  = count.index == 3 ? "other" : "test"
  name     = "cp-${count.index}"
  role     = "control-plane"
  template = "ubuntu-shared"
  vm_id    = 120 + count.index
  hosts    = [count.index == 2 ? "pve2" : "pve1"]
  networks = [{ address = "192.0.2.${21 + count.index}/24" }]
}`).Apply()
	ws := sim.Workspace(t).Using(testenv.Terraform).Write("data \"pve_k8s_nodes\" \"c\" { cluster = \"test\" }\noutput \"c\" { value = data.pve_k8s_nodes.c }")
	ws.Apply()
	wantValues(t, ws.Output("c"), map[string]string{
		"control_planes_sharing_a_host": `{"pve1":["cp-0","cp-1"]}`, "nodes.cp-3": "", "nodes.cp-2.running": "true",
		"nodes.cp-2.provider_id": "proxmox://pve-dc1/122", "nodes.cp-2.ipv4_address": "192.0.2.23", "nodes.cp-2.host": "pve2",
	})
	sim.TakeDown("pve2")
	ws.Plan().ExpectWarning("Nodes of test on pve2 are not listed")
}
