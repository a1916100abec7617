package node_test

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/firewall"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// siteVNet stages a zone and a VNet of one name, as a hand would.
func siteVNet(sim *testenv.Sim, name string, zone []string, vnet ...string) {
	sim.API.Do("POST", "/cluster/sdn/zones", append(zone, "zone="+name)...)
	sim.API.Do("POST", "/cluster/sdn/vnets", append(vnet, "vnet="+name, "zone="+name)...)
}

func siteVNets(sim *testenv.Sim) {
	peers := "peers=192.0.2.11,192.0.2.12,192.0.2.13"
	sim.API.Do("POST", "/cluster/sdn/controllers", "type=evpn", "controller=ctl", "asn=65000", peers)
	siteVNet(sim, "simple", []string{"type=simple"})
	siteVNet(sim, "vlan", []string{"type=vlan", "bridge=vmbr0"}, "tag=20")
	siteVNet(sim, "qinq", []string{"type=qinq", "bridge=vmbr0", "tag=30", "mtu=1496"}, "tag=5")
	siteVNet(sim, "vxlan", []string{"type=vxlan", peers}, "tag=100")
	siteVNet(sim, "trunk", []string{"type=vxlan", peers, "nodes=pve3"}, "tag=101", "vlanaware=1")
	siteVNet(sim, "evpn", []string{"type=evpn", "controller=ctl", "vrf-vxlan=200", "mtu=1400"}, "tag=201")
	siteVNet(sim, "lonely", []string{"type=vlan", "bridge=vmbr0"}, "tag=21", "isolate-ports=1")
	siteVNet(sim, "broken", []string{"type=vlan", "bridge=vmbr9"}, "tag=22")
	siteVNet(sim, "leaving", []string{"type=vlan", "bridge=vmbr0"}, "tag=23")
	sim.API.Do("PUT", "/cluster/sdn")
	sim.API.Do("DELETE", "/cluster/sdn/vnets/leaving")
	siteVNet(sim, "staged", []string{"type=simple"})
}

// siteBridges gives pve1 no storage bridge, pve2 a plain one, and pve3 one whose port takes jumbo frames.
var siteBridges = testenv.WithWorld(func(w *pvesim.World) {
	w.Hosts[1].Bridges = append(w.Hosts[1].Bridges, pvesim.Bridge{Name: "vmbr1", CIDR: "10.10.0.12/24"})
	w.Hosts[2].Bridges = append(w.Hosts[2].Bridges, pvesim.Bridge{Name: "vmbr1", PortMTU: 9000})
	for i := range w.Hosts {
		w.Hosts[i].Bridges = append(w.Hosts[i].Bridges, pvesim.Bridge{Name: "vmbr2", HostOnly: true},
			pvesim.Bridge{Name: "vmbr3", VLANAware: true, VLANs: "10 20-29"}, pvesim.Bridge{Name: "vmbr4", Unapplied: true})
	}
})

func secondNIC(n spec.Network) edit { return nics(spec.Network{Bridge: "vmbr0"}, n) }

func TestThePlanRefusesANICThatItsBridgeCannotCarry(t *testing.T) {
	onEachRelease(t, func(t *testing.T, sim *testenv.Sim, s *nodes.State) {
		siteVNets(sim)
		for _, c := range []struct {
			nic     spec.Network
			phrases []string
		}{
			{spec.Network{Bridge: "vlan", VLAN: 5}, []string{"networks[1].vlan", "VLAN 20", "Remove vlan"}},
			{spec.Network{Bridge: "simple", VLAN: 5}, []string{"takes no VLAN tag"}},
			{spec.Network{Bridge: "qinq", VLAN: 5}, []string{"takes no VLAN tag"}},
			{spec.Network{Bridge: "vxlan", VLAN: 5}, []string{"takes no VLAN tag"}},
			{spec.Network{Bridge: "evpn", VLAN: 5}, []string{"takes no VLAN tag"}},
			{spec.Network{Bridge: "vmbr2", VLAN: 5}, []string{"has no port"}},
			{spec.Network{Bridge: "vmbr3", VLAN: 30}, []string{"does not carry VLAN 30", "10 20-29"}},
			{spec.Network{Bridge: "vmbr0", MTU: 9000}, []string{"networks[1].mtu", "Set mtu to 1500"}},
			{spec.Network{Bridge: "vlan", MTU: 9000}, []string{"Set mtu to 1500"}},
			{spec.Network{Bridge: "simple", MTU: 9000}, []string{"Set mtu to 1500"}},
			{spec.Network{Bridge: "qinq", MTU: 1500}, []string{"Set mtu to 1496"}},
			{spec.Network{Bridge: "vxlan", MTU: 9000}, []string{"Set mtu to 1450"}},
			{spec.Network{Bridge: "evpn", MTU: 1450}, []string{"Set mtu to 1400"}},
			{spec.Network{Bridge: "vmbr4"}, []string{"vmbr4 is not up", "ifreload"}},
			{spec.Network{Bridge: "staged"}, []string{"has not been applied"}},
			{spec.Network{Bridge: "leaving"}, []string{"is being deleted"}},
			{spec.Network{Bridge: "broken"}, []string{"missing vmbr9"}},
			{spec.Network{Bridge: "vmbr1", Address: "10.10.0.12/24"}, []string{"networks[1].address", "host pve2", "vmbr1"}},
		} {
			s.Plan(single(secondNIC(c.nic))).ExpectError(c.phrases...)
		}
		s.Plan(single(secondNIC(spec.Network{Bridge: "trunk"}), on("pve1"))).ExpectError("Its zone is on pve3")
	}, siteBridges)
}

func TestNodesGoWhereTheirNICsWork(t *testing.T) {
	sim, s := start(t, siteBridges)
	siteVNets(sim)
	all := append(group("jumbo", 2, secondNIC(spec.Network{Bridge: "vmbr1", MTU: 9000})),
		named("trunk", secondNIC(spec.Network{Bridge: "trunk", VLAN: 7})), named("plain", secondNIC(spec.Network{Bridge: "vmbr1", VLAN: 7})),
		named("listed", secondNIC(spec.Network{Bridge: "vmbr3", VLAN: 29})), named("tunnel", nics(spec.Network{Bridge: "vxlan"})))
	s.Apply(all...)
	expect.Same(t, "the hosts with jumbo frames", hostsOf(sim, "jumbo"), "pve3", "pve3")
	expect.Same(t, "the host in the zone", hostsOf(sim, "trunk"), "pve3")
	expect.Equal(t, "the MTU in a tunnel", sim.API.VMNamed("tunnel").Option("net0", "mtu"), "1")
	s.ExpectEmptyPlan(all...)

	all[4].Networks = []spec.Network{{Bridge: "vmbr0"}, {Bridge: "vmbr3", VLAN: 29, MTU: 9000}}
	s.Plan(all...).ExpectError("vmbr3 does not carry an MTU of 9000")
}

func TestAClusterIsNotSpreadOverBridgesThatAreNotJoined(t *testing.T) {
	sim, s := start(t, siteBridges)
	siteVNets(sim)
	first := func(bridge string) edit { return nics(spec.Network{Bridge: bridge}) }
	s.Plan(group("n", 3, first("simple"))...).ExpectError("networks[0].bridge", "simple zone", "pve1, pve2, pve3")
	s.Plan(group("n", 2, first("lonely"))...).ExpectError("isolate-ports")
	s.Plan(named("a", first("lonely"), on("pve1")), named("b", first("lonely"), on("pve2"))).ExpectSuccess()
	s.Plan(group("n", 2, secondNIC(spec.Network{Bridge: "lonely"}))...).ExpectSuccess().ExpectNoWarnings()
	s.Plan(group("n", 2, secondNIC(spec.Network{Bridge: "simple"}))...).ExpectSuccess().ExpectWarning("does not join the hosts")
	s.Plan(group("n", 2, first("vmbr2"))...).ExpectSuccess().ExpectWarning("vmbr2 may not join")

	together := group("n", 2, first("simple"), on("pve2"))
	s.Apply(together...).ExpectNoWarnings()
	s.Plan(append(together, named("late", first("simple"), on("pve3")))...).ExpectError("pve2, pve3")
}

func TestIPSetsAndAliasesAreSourcesIfTheyExist(t *testing.T) {
	sim, s := start(t)
	siteVNets(sim)
	sim.API.Do("POST", "/cluster/firewall/ipset", "name=management")
	sim.API.Do("POST", "/cluster/firewall/aliases", "name=Office", "cidr=198.51.100.0/24")
	sim.API.Do("POST", "/nodes/pve1/qemu/9000/firewall/ipset", "name=own")
	admitting := func(sources ...string) spec.Node {
		policy, err := firewall.Config{ClusterCIDRs: []string{"192.0.2.0/24", "2001:db8::/64"}, Presets: map[string][]string{"etcd": sources}}.Compile()
		expect.NoError(t, err)
		return single(from(localTemplate), func(n *spec.Node) { n.Firewall = policy })
	}
	refused := func() {
		for _, source := range []string{"+dc/admins", "+guest/management", "+dc/own", "management", "+Office", "+sdn/staged-all"} {
			s.Plan(admitting(source)).ExpectError(`firewall.presets["etcd"]`, "Unknown firewall", source, "+dc/management")
		}
	}
	refused()
	sources := []string{"+dc/management", "+management", "dc/office", "Office", "+guest/own", "+sdn/vlan-all", "2001:db8:1::1-2001:db8:1::9", "::/0"}
	s.Apply(admitting(sources...))
	var rules []struct{ Source string }
	sim.API.Get(&rules, sim.API.VMNamed("n-1").Path()+"/firewall/rules")
	for _, source := range sources {
		expect.Contains(t, "the rules' sources", fmt.Sprint(rules), "{"+source+"}")
	}
	s.ExpectEmptyPlan(admitting(sources...))
	refused()
}

func TestATagOnAVNetIsRefusedWhateverItsNameAndWithoutAnAudit(t *testing.T) {
	sim, s := start(t, testenv.WithWorld(func(w *pvesim.World) { w.Roles = map[string][]string{"Plug": {"SDN.Use"}} }),
		testenv.WithToken("narrow", testenv.Grant{Path: "/vms", Role: "PVEVMAdmin"}, testenv.Grant{Path: "/storage", Role: "PVEDatastoreAdmin"},
			testenv.Grant{Path: "/sdn", Role: "Plug"}))
	siteVNet(sim, "vmbr20", []string{"type=vlan", "bridge=vmbr0"}, "tag=20")
	sim.API.Do("PUT", "/cluster/sdn")
	n := single(nics(spec.Network{Bridge: "vmbr20", VLAN: 20}))
	s.Plan(n).ExpectError("already puts its guests in VLAN 20")
	s.Token = sim.TokenOf("narrow")
	s.Plan(n).ExpectError("takes no VLAN tag")
}
