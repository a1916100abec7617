package sdn_test

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pve/sdn"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
)

func TestTwoNetworksShareAControllerThatOutlivesThem(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, r := start(t, release, testenv.WithToken("net", testenv.Grant{Path: "/", Role: "PVEAuditor"}, testenv.Grant{Path: "/sdn", Role: "PVESDNAdmin"}))
		r.service = sdn.Service{API: inprocess.ClientAs(t, sim, sim.TokenOf("net"))}
		// One apply makes both at once, and release 8 has no lock that would keep them apart.
		other := make(chan *inprocess.Result, 1)
		go func() { other <- r.create(prod) }()
		r.create(network("test", "10.51.0.0/24", func(n *sdn.Network) { n.Hosts, n.Tag = []string{"pve2", "pve3"}, 77 })).ExpectSuccess().ExpectNoWarnings()
		(<-other).ExpectSuccess().ExpectNoWarnings()
		wantApplied(t, sim, controllers+"/evpn", "asn=65000")
		wantApplied(t, sim, zones+"/prod", "type=evpn", "controller=evpn", "nodes=", "exitnodes=pve1,pve2,pve3", "exitnodes-primary=pve1", "mtu=1450")
		wantApplied(t, sim, prodSubnet, "gateway=10.50.0.1", "snat=1")
		wantApplied(t, sim, zones+"/test", "nodes=pve2,pve3", "exitnodes=pve2,pve3", "exitnodes-primary=pve2")
		wantApplied(t, sim, vnets+"/test", "tag=77")

		// A subnet that was deleted by hand comes back.
		sim.API.Do(http.MethodDelete, prodSubnet)
		applySDN(sim)
		closed := prodWith(func(n *sdn.Network) { n.MTU, n.SNAT, n.ExitHosts = 1400, false, []string{} })
		r.update(closed).ExpectSuccess().ExpectNoWarnings()
		wantApplied(t, sim, zones+"/prod", "mtu=1400", "exitnodes=", "exitnodes-primary=")
		wantApplied(t, sim, vnets+"/prod", "alias=pve-k8s/v1 cidr=10.50.0.0/24 mtu=1400")
		wantApplied(t, sim, prodSubnet, "gateway=10.50.0.1", "snat=")

		stage := network("stage", "10.51.0.0/24", func(n *sdn.Network) { n.Tag = 77 })
		r.destroy("test").ExpectSuccess().ExpectNoWarnings()
		r.create(stage).ExpectSuccess().ExpectNoWarnings()
		wantApplied(t, sim, vnets+"/stage", "tag=77")

		for _, n := range []sdn.Network{closed, stage} {
			r.expectEmptyPlan(n)
			r.destroy(n.Name).ExpectSuccess()
		}
		wantOnlyTheController(t, sim)
		wantUnlocked(sim)
	})
}

func TestAnExistingControllerIsUsedAndHostsInTroubleAreNamed(t *testing.T) {
	t.Parallel()
	sim, r := start(t)
	sim.API.Do(http.MethodPost, controllers, "controller=theirs", "type=evpn", "asn=64999", "peers=198.51.100.1")
	applySDN(sim)
	sim.TakeDown("pve3")
	r.service.BridgeWait = 0 // The default, which a host that is down must not use up.
	r.create(prod).ExpectSuccess().ExpectWarning("missing from the peers", "pve2").ExpectWarning("lack the bridge prod", "pve3")
	wantApplied(t, sim, controllers+"/theirs", "asn=64999", "peers=198.51.100.1")
	wantApplied(t, sim, zones+"/prod", "controller=theirs")
	r.expectEmptyPlan(prod).ExpectWarning("lack the bridge prod", "pve3")
	unchanged(t, sim, func() { r.create(prod).ExpectError("prod already exists", `id = "prod"`) })
}

func TestAFailedOperationLeavesNothingStaged(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, r := start(t, release)
		failOnce := func(method, path string) {
			sim.Inject(pvesim.Fault{Method: method, Path: path, Times: 1, Status: http.StatusInternalServerError, Message: "disk full"})
		}
		failOnce(http.MethodPost, "/subnets$")
		unchanged(t, sim, func() { r.create(prod).ExpectError("disk full") })
		sim.Inject(pvesim.Fault{Method: http.MethodPut, Path: "^/cluster/sdn$", Times: 1, DropReply: true})
		r.create(prod).ExpectSuccess()

		failOnce(http.MethodPut, "^/cluster/sdn$")
		edited := prodWith(func(n *sdn.Network) { n.MTU, n.SNAT, n.Hosts = 1400, false, []string{"pve2"} })
		unchanged(t, sim, func() { r.update(edited).ExpectError("disk full") })

		failOnce(http.MethodDelete, "/zones/prod$")
		unchanged(t, sim, func() { r.destroy("prod").ExpectError("disk full") })
		r.destroy("prod").ExpectSuccess()
		wantOnlyTheController(t, sim)
	})
}
