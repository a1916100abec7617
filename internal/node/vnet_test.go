package node_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// addVNet applies a zone and a VNet of one name on pve2 and pve3, as another state or a hand would.
func addVNet(t *testing.T, sim *testenv.Sim, name, alias string) {
	t.Helper()
	sim.API.Do("POST", "/cluster/sdn/zones", "zone="+name, "type=simple", "nodes=pve2,pve3", "mtu=1450")
	sim.API.Do("POST", "/cluster/sdn/vnets", "vnet="+name, "zone="+name, "alias="+alias)
	sim.API.Do("PUT", "/cluster/sdn")
}

func vnetMark(mtu int) string {
	return fmt.Sprintf("pve-k8s/v1 cidr=10.20.0.0/24 mtu=%d", mtu)
}

func TestAManagedVNetRefusesNodesThatCouldNotWorkOnIt(t *testing.T) {
	sim, s := start(t)
	addVNet(t, sim, "k8s", vnetMark(1450))
	at := func(address string) edit { return nics(spec.Network{Bridge: "k8s", Address: address}) }
	for _, c := range []struct {
		node    spec.Node
		phrases []string
	}{
		{single(at("dhcp"), resolver), []string{"k8s has no DHCP", "n-1", "10.20.0.0/24"}},
		{single(at("10.20.0.11/24")), []string{"n-1 needs dns", "dns.servers"}},
		{single(at("10.21.0.12/24"), resolver), []string{"10.21.0.12 is outside"}},
		{single(at("10.20.0.13/16"), resolver), []string{"Write 10.20.0.13/24"}},
		{single(at("10.20.0.1/24"), resolver), []string{"10.20.0.1 is the gateway"}},
		{single(nics(spec.Network{Bridge: "k8s", Address: "10.20.0.14/24", VLAN: 5}), resolver), []string{"Remove vlan"}},
		{single(nics(spec.Network{Bridge: "k8s", Address: "10.20.0.15/24", MTU: 1500}), resolver), []string{"MTU of n-1 is above"}},
		{single(at("10.20.0.16/24"), resolver, on("pve1")), []string{"No allowed host is in the network k8s", "pve2, pve3"}},
	} {
		writes := sim.WritesDuring(func() { s.TryApply(c.node).ExpectError(c.phrases...) })
		expect.Equal(t, "the number of writes", len(writes), 0)
	}
	s.Plan(single(at("none"), noWait)).ExpectSuccess()
}

func TestAnUnmanagedVNetIsAPlainBridgeThatNeedsOnlyItsOwnGrant(t *testing.T) {
	sim, s := start(t, testenv.WithToken("narrow",
		testenv.Grant{Path: "/vms", Role: "PVEVMAdmin"}, testenv.Grant{Path: "/storage", Role: "PVEDatastoreAdmin"}, testenv.Grant{Path: "/nodes", Role: "PVEAuditor"},
		testenv.Grant{Path: "/sdn/zones/localnetwork/vmbr0", Role: "PVESDNUser"}, testenv.Grant{Path: "/sdn/zones/lab/lab", Role: "PVESDNUser"}))
	addVNet(t, sim, "lab", "The lab")
	addVNet(t, sim, "k8s", vnetMark(1450))
	s.Token = sim.TokenOf("narrow")
	s.Plan(single(resolver, nics(spec.Network{Bridge: "k8s", Address: "10.20.0.11/24"}))).ExpectError("SDN.Audit on /sdn/zones")

	n := single(noWait, nics(spec.Network{Bridge: "lab"}))
	s.Apply(n)
	vm := sim.API.VMNamed("n-1")
	expect.Lacks(t, "the NIC", vm.Config["net0"], "mtu")
	expect.Lacks(t, "the host", vm.Host, "pve1")
	for _, request := range sim.RequestsDuring(func() { s.ExpectEmptyPlan(n) }) {
		if strings.HasSuffix(request.Path, "/network") || strings.Contains(request.Path, "/sdn") {
			t.Errorf("a refresh asked for %s", request.Path)
		}
	}
}

func setMTU(sim *testenv.Sim, mtu int) {
	sim.API.Do("PUT", "/cluster/sdn/zones/k8s", fmt.Sprint("mtu=", mtu))
	sim.API.Do("PUT", "/cluster/sdn/vnets/k8s", "alias="+vnetMark(mtu))
	sim.API.Do("PUT", "/cluster/sdn")
}

func onVNet(host int) edit {
	return nics(spec.Network{Bridge: "k8s", Address: fmt.Sprintf("10.20.0.%d/24", host), Gateway: "10.20.0.1"})
}

func TestAnMTUChangedElsewhereIsPendingUntilTheVMRestarts(t *testing.T) {
	sim, s := start(t)
	addVNet(t, sim, "k8s", vnetMark(1450))
	n := single(onVNet(11), resolver)
	s.Apply(n)
	vm := sim.API.VMNamed("n-1")

	setMTU(sim, 1400)
	sim.API.Migrate(vm.ID, map[string]string{"pve2": "pve3", "pve3": "pve2"}[vm.Host])
	s.Apply(n).ExpectWarning("n-1 waits for a restart", "mtu")
	expect.Same(t, "what is pending", s.Node("n-1").Pending, "mtu")

	sim.API.Power(vm.ID, "stop")
	sim.API.Power(vm.ID, "start")
	s.ExpectEmptyPlan(n).ExpectNoWarnings()
	s.Plan(single(onVNet(11))).ExpectError("n-1 needs dns")
}

func TestANewMTURestartsOnlyTheNodesThatMayRoll(t *testing.T) {
	onEachRelease(t, func(t *testing.T, sim *testenv.Sim, s *nodes.State) {
		addVNet(t, sim, "k8s", vnetMark(1450))
		both := []spec.Node{named("waits", onVNet(11), resolver), named("rolls", onVNet(12), resolver, reboots, rebuilds)}
		s.Apply(both...)
		waiting, rolling := sim.API.VMNamed("waits"), sim.API.VMNamed("rolls")
		expect.Lacks(t, "the hosts", waiting.Host+rolling.Host, "pve1")
		expect.Equal(t, "the NIC's MTU", waiting.Option("net0", "mtu"), "1")

		setMTU(sim, 1400)
		var restarts int
		for _, write := range sim.WritesDuring(func() { s.Apply(both...).ExpectWarning("waits waits for a restart", "mtu") }) {
			expect.Lacks(t, "a write", write.Path+"/", waiting.Path()+"/")
			if write.Path == rolling.Path()+"/status/reboot" {
				restarts++
			}
		}
		expect.Equal(t, "the restarts", restarts, 1)
		expect.Same(t, "what is pending without a rollout", s.Node("waits").Pending, "mtu")
		expect.Same(t, "what is pending with one", s.Node("rolls").Pending)
		expect.Equal(t, "outdated", s.Node("waits").Outdated(), false)
		expect.Equal(t, "the restarted VM's config", fmt.Sprint(sim.API.VM(rolling.ID).Config), fmt.Sprint(rolling.Config))
		s.ExpectEmptyPlan(both...)

		setMTU(sim, 1450)
		s.Apply(both...)
		expect.Same(t, "what is pending once the MTU is as it was", s.Node("waits").Pending)
	})
}
