package hagroup_test

import "testing"

func TestAVMOnAVNetIsKeptToTheHostsOfItsZone(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	sim.API.Do("POST", "/cluster/sdn/zones", "zone=k8s", "type=simple", "nodes=pve1,pve2")
	sim.API.Do("POST", "/cluster/sdn/vnets", "vnet=k8s", "zone=k8s")
	sim.API.Do("PUT", "/cluster/sdn")
	sim.API.Configure(101, "net1=virtio,bridge=k8s")
	ws.Write(group("vm_ids = [101]")).Try("plan").ExpectError("VM 101 could not start on pve3", "VNet k8s", "set hosts")
	ws.Write(group("vm_ids = [101]", `hosts = ["pve1", "pve2"]`)).Plan().ExpectNoWarnings()
}
