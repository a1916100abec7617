package sdnnetwork_test

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

func TestTwoNetworksShareAControllerThatOutlivesThem(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release, testenv.WithToken("net", testenv.Grant{Path: "/", Role: "PVEAuditor"}, testenv.Grant{Path: "/sdn", Role: "PVESDNAdmin"}))
		ws := sim.Workspace(t).Write(prod() + network("test", "10.51.0.0/24", `hosts = ["pve3", "pve2"]`, "tag = 77"))
		ws.Env["PVE_API_TOKEN"] = sim.TokenOf("net")
		ws.Apply().ExpectNoWarnings()
		wantApplied(t, sim, controllers+"/evpn", "asn=65000")
		wantApplied(t, sim, zones+"/prod", "type=evpn", "controller=evpn", "nodes=", "exitnodes=pve1,pve2,pve3", "exitnodes-primary=pve1", "mtu=1450")
		wantApplied(t, sim, prodSubnet, "gateway=10.50.0.1", "snat=1")
		wantApplied(t, sim, zones+"/test", "nodes=pve2,pve3", "exitnodes=pve2,pve3", "exitnodes-primary=pve2")
		wantApplied(t, sim, vnets+"/test", "tag=77")

		// The other network is renamed, and keeps its range. A subnet that was deleted by hand comes back.
		sim.API.Do(http.MethodDelete, prodSubnet)
		applySDN(sim)
		ws.Write(prod("mtu = 1400", "snat = false", "exit_hosts = []") + `resource "pve_sdn_network" "test" {
			name = "stage"
			cidr = "10.51.0.0/24"
			tag  = 77
		}`).Apply().ExpectNoWarnings()
		wantApplied(t, sim, zones+"/prod", "mtu=1400", "exitnodes=", "exitnodes-primary=")
		wantApplied(t, sim, vnets+"/prod", "alias=pve-k8s/v1 cidr=10.50.0.0/24 mtu=1400")
		wantApplied(t, sim, prodSubnet, "gateway=10.50.0.1", "snat=")
		wantApplied(t, sim, vnets+"/stage", "tag=77")
		ws.ExpectEmptyPlan()

		ws.Destroy()
		wantOnlyTheController(t, sim)
		wantUnlocked(sim)
	})
}

func TestAnExistingControllerIsUsedAndHostsInTroubleAreNamed(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	sim.API.Do(http.MethodPost, controllers, "controller=theirs", "type=evpn", "asn=64999", "peers=198.51.100.1")
	applySDN(sim)
	sim.TakeDown("pve3")
	ws := sim.Workspace(t).Write(prod())
	ws.Apply().ExpectWarning("missing from the peers", "pve2").ExpectWarning("lack the bridge prod", "pve3")
	wantApplied(t, sim, controllers+"/theirs", "asn=64999", "peers=198.51.100.1")
	wantApplied(t, sim, zones+"/prod", "controller=theirs")
	ws.ExpectEmptyPlan().ExpectWarning("lack the bridge prod", "pve3")

	other := sim.Workspace(t).Write(prod())
	unchanged(t, sim, func() { other.Try("apply").ExpectError("prod already exists", `id = "prod"`) })
	other.Import("pve_sdn_network.prod", "prod")
	other.ExpectEmptyPlan()
}
