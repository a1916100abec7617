package sdnnetwork_test

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

func TestBadOrCollidingInputIsRefusedAtPlan(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		sim.API.Do(http.MethodPost, controllers, "controller=theirs", "type=evpn", "asn=64999", "peers=198.51.100.1")
		sim.API.Do(http.MethodPost, zones, "zone=office", "type=evpn", "controller=theirs", "vrf-vxlan=500")
		sim.API.Do(http.MethodPost, vnets, "vnet=desks", "zone=office", "tag=501")
		sim.API.Do(http.MethodPost, vnets+"/desks/subnets", "subnet=10.9.0.0/16", "type=subnet")
		applySDN(sim)
		ws := sim.Workspace(t)
		unchanged(t, sim, func() {
			ws.Write(network("k8s-prod", "10.1.0.0/24")+network("ninechars", "10.1.0.5/24")+network("v6", "fd00::/64")+
				network("vmbr9", "10.8.0.0/24")).Try("plan").ExpectError("vmbr9", "own bridges").
				ExpectError("k8s-prod", "no hyphen").ExpectError("ninechars", "2 to 8").ExpectError(`Write "10.1.0.0/24"`).ExpectError("IPv4")
			ws.Write(network("office", "10.1.0.0/24")+network("desks", "10.2.0.0/24")+network("inside", "10.9.3.0/24")+
				network("ids", "10.3.0.0/24", "tag = 500", "vrf_tag = 501")+network("asn", "10.4.0.0/24", "asn = 65000")+
				network("second", "10.5.0.0/24", `controller = "mine"`)+network("host", "10.6.0.0/24", `hosts = ["pve9"]`)+
				network("exit", "10.7.0.0/24", `hosts = ["pve1"]`, `exit_hosts = ["pve2"]`)).Try("plan").
				ExpectError("zone office is someone else's").ExpectError("vnet desks is someone else's").ExpectError("overlaps 10.9.0.0/16").
				ExpectError("500 is taken", "zone office").ExpectError("501 is taken", "vnet desks").ExpectError("set it to 64999").
				ExpectError("only one", "theirs").ExpectError("pve9").ExpectError("exit host is outside")
			ws.Write(network("office", "10.1.0.0/24")).Try("import", "pve_sdn_network.office", "office").ExpectError("made no network office")
		})
	})
}

func TestPendingChangesStopEveryOperation(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		const pool = `resource "pve_pool" "above" { name = pve_sdn_network.prod.bridge }` + "\n"
		ws := sim.Workspace(t).Write(prod() + pool)
		ws.Apply()
		sim.API.Do(http.MethodPost, zones, "zone=lab", "type=simple")
		sim.API.Do(http.MethodPost, vnets, "vnet=lab", "zone=lab")
		sim.API.Do(http.MethodPost, vnets+"/lab/subnets", "subnet=10.9.0.0/24", "type=subnet")
		sim.API.Do(http.MethodPut, controllers+"/evpn", "peers=198.51.100.1")
		sim.API.Do(http.MethodPut, zones+"/prod", "mtu=1300")
		sim.API.Do(http.MethodDelete, prodSubnet)
		pending := []string{
			"zone lab (new)", "vnet lab (new)", "subnet lab-10.9.0.0-24 (new)",
			"controller evpn (changed)", "zone prod (changed)", "subnet prod-10.50.0.0-24 (deleted)",
		}
		unchanged(t, sim, func() {
			if writes := sim.WritesDuring(func() { ws.Try("destroy").ExpectError(pending...) }); len(writes) > 0 {
				t.Errorf("a refused destroy wrote %v", writes)
			}
			ws.Write(prod("mtu = 1400") + pool + network("test", "10.51.0.0/24")).Try("apply").
				ExpectError(append(pending, "the network prod")...).ExpectError(append(pending, "the network test")...)
		})
	})
}

func TestAChangeStagedMeanwhileIsNotApplied(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithRelease(8))
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/subnets$", Times: 1, Before: func() {
		if err := sim.API.Try(nil, http.MethodPost, zones, "zone=lab", "type=simple"); err != nil {
			t.Error(err)
		}
	}})
	unchanged(t, sim, func() {
		sim.Workspace(t).Write(prod()).Try("apply").ExpectError("zone lab (new)")
		sim.API.Do(http.MethodDelete, zones+"/lab")
	})
}

func TestANetworkInUseKeepsItsRangeItsHostsAndItself(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		ws := sim.Workspace(t).Write(prod())
		ws.Apply()
		sim.API.Do(http.MethodPost, "/nodes/pve2/qemu", "vmid=700", "name=theirs", "net0=virtio,bridge=prod")
		unchanged(t, sim, func() {
			ws.Write(network("prod", "10.60.0.0/24")).Try("plan").ExpectError("cannot change", `back to "10.50.0.0/24"`)
			ws.Write(prod(`hosts = ["pve1"]`)).Try("apply").ExpectError("would lose it", "700")
			ws.Write("").Try("apply").ExpectWarning("still use", "700").ExpectError("still use", "700")
		})
		sim.API.Do(http.MethodPost, vnets, "vnet=lodger", "zone=prod", "tag=9")
		applySDN(sim)
		unchanged(t, sim, func() { ws.Try("plan").ExpectError("someone else's vnet lodger") })
	})
}
