package sdn_test

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pve/sdn"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

func TestANetworkThatCollidesWithOthersIsRefusedAtPlan(t *testing.T) {
	t.Parallel()
	const free = "10.1.0.0/24"
	takenTags := network("ids", free, func(n *sdn.Network) { n.Tag, n.VRFTag = 500, 501 })
	cases := []struct {
		want    sdn.Network
		phrases []string
	}{
		{network("office", free), []string{"zone office is someone else's"}},
		{network("desks", free), []string{"vnet desks is someone else's"}},
		{network("inside", "10.9.3.0/24"), []string{"overlaps 10.9.0.0/16"}},
		{takenTags, []string{"500 is taken", "zone office"}},
		{takenTags, []string{"501 is taken", "vnet desks"}},
		{network("asn", free, func(n *sdn.Network) { n.ASN = 65000 }), []string{"set it to 64999"}},
		{network("second", free, func(n *sdn.Network) { n.Controller = "mine" }), []string{"only one", "theirs"}},
		{network("host", free, func(n *sdn.Network) { n.Hosts = []string{"pve9"} }), []string{"pve9"}},
		{network("exit", free, func(n *sdn.Network) { n.Hosts, n.ExitHosts = []string{"pve1"}, []string{"pve2"} }), []string{"exit host is outside"}},
	}
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, r := start(t, release)
		sim.API.Do(http.MethodPost, controllers, "controller=theirs", "type=evpn", "asn=64999", "peers=198.51.100.1")
		sim.API.Do(http.MethodPost, zones, "zone=office", "type=evpn", "controller=theirs", "vrf-vxlan=500")
		sim.API.Do(http.MethodPost, vnets, "vnet=desks", "zone=office", "tag=501")
		sim.API.Do(http.MethodPost, vnets+"/desks/subnets", "subnet=10.9.0.0/16", "type=subnet")
		applySDN(sim)
		unchanged(t, sim, func() {
			for _, c := range cases {
				r.plan(c.want).ExpectError(c.phrases...)
			}
			if found, err := r.service.Read(t.Context(), "office"); found != nil || err != nil {
				t.Errorf("someone else's zone reads as %v, %v", found, err)
			}
		})
	})
}

func TestPendingChangesStopEveryOperation(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, r := start(t, release)
		r.create(prod).ExpectSuccess()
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
			if writes := sim.WritesDuring(func() { r.planDestroy("prod").ExpectError(pending...) }); len(writes) > 0 {
				t.Errorf("a refused destroy wrote %v", writes)
			}
			r.update(prodWith(func(n *sdn.Network) { n.MTU = 1400 })).ExpectError(append(pending, "the network prod")...)
			r.create(network("test", "10.51.0.0/24")).ExpectError(append(pending, "the network test")...)
		})
	})
}

func TestAChangeStagedMeanwhileIsNotApplied(t *testing.T) {
	t.Parallel()
	sim, r := start(t, testenv.WithRelease(8))
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/subnets$", Times: 1, Before: func() {
		if err := sim.API.Try(nil, http.MethodPost, zones, "zone=lab", "type=simple"); err != nil {
			t.Error(err)
		}
	}})
	unchanged(t, sim, func() {
		r.create(prod).ExpectError("zone lab (new)")
		sim.API.Do(http.MethodDelete, zones+"/lab")
	})
}

func TestANetworkInUseKeepsItsHostsAndItself(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, r := start(t, release)
		r.create(prod).ExpectSuccess()
		sim.API.Do(http.MethodPost, "/nodes/pve2/qemu", "vmid=700", "name=theirs", "net0=virtio,bridge=prod")
		unchanged(t, sim, func() {
			r.update(prodWith(func(n *sdn.Network) { n.Hosts = []string{"pve1"} })).ExpectError("would lose it", "700")
			r.destroy("prod").ExpectWarning("still use", "700").ExpectError("still use", "700")
		})
		sim.API.Do(http.MethodPost, vnets, "vnet=lodger", "zone=prod", "tag=9")
		applySDN(sim)
		unchanged(t, sim, func() { r.planDestroy("prod").ExpectError("someone else's vnet lodger") })
	})
}
