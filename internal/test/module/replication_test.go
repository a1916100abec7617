package module

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAControlPlaneOnZFSIsReplicatedToTheHostsThatCanRunIt(t *testing.T) {
	t.Parallel()
	w := start(t, testenv.WithHosts(4, 256), testenv.WithTimeScale(0.01), testenv.WithWorld(func(w *pvesim.World) {
		w.Storages = append(w.Storages, pvesim.Storage{ID: "tank", Type: "zfspool", Hosts: []string{"pve1", "pve2", "pve3"}})
		for i, mtu := range []int{9000, 1500, 9000, 9000} {
			w.Hosts[i].Bridges = append(w.Hosts[i].Bridges, pvesim.Bridge{Name: "vmbr1", MTU: mtu})
		}
	}))
	w.API.Do("POST", "/cluster/firewall/ipset", "name=admins")
	w.ws.Write(call(staticCluster, w.loopback(), `worker_pools = {}`, `firewall = { presets = { kubernetes_api = ["+dc/admins"] } }`,
		`control_plane = { count = 1, ha = true, storage = "tank", extra_networks = [{ bridge = "vmbr1", mtu = 9000 }] }`)).AddModule().Run("get")
	w.ws.Apply()

	vm := w.API.VMNamed("prod-cp-1")
	expect.Same(t, "VMs under HA", w.underHA(), "prod-cp-1")
	expect.Equal(t, "HA's hosts", w.ws.Resource("module.cluster.pve_ha_group.control_plane[0]").Get("hosts").String(), `["pve1","pve3"]`)
	var jobs []struct{ Target string }
	w.API.Get(&jobs, "/cluster/replication")
	expect.Equal(t, "the jobs' targets", fmt.Sprint(jobs), map[string]string{"pve1": "[{pve3}]", "pve3": "[{pve1}]"}[vm.Host])
	expect.Same(t, "the API's sources", allowed(w.Sim, vm, "6443"), "+dc/admins")
	w.ws.ExpectEmptyPlan()

	w.ws.Destroy()
	expect.Same(t, "the disks and their copies", append(w.API.Volumes("pve1", "tank"), w.API.Volumes("pve3", "tank")...))
}
