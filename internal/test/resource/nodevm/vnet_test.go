package nodevm_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const resolver = `dns = { servers = ["192.0.2.53"] }`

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

func pendingOf(ws *testenv.Workspace, address string) string {
	var names []string
	_ = ws.Resource(address).Get("pending_changes").Decode(&names)
	return strings.Join(names, ",")
}

func TestAManagedVNetRefusesNodesThatCouldNotWorkOnIt(t *testing.T) {
	sim, ws := start(t)
	addVNet(t, sim, "k8s", vnetMark(1450))
	on := func(label, nic string, lines ...string) string {
		return group(label, 1, append(lines, shared, `networks = [{ bridge = "k8s", `+nic+` }]`)...)
	}
	writes := sim.WritesDuring(func() {
		ws.Write(on("dhcp", `address = "dhcp"`, resolver)+on("nodns", `address = "10.20.0.11/24"`)+
			on("outside", `address = "10.21.0.12/24"`, resolver)+on("mask", `address = "10.20.0.13/16"`, resolver)+
			on("gateway", `address = "10.20.0.1/24"`, resolver)+
			on("tagged", `address = "10.20.0.14/24", vlan = 5`, resolver)+on("jumbo", `address = "10.20.0.15/24", mtu = 1500`, resolver)+
			on("away", `address = "10.20.0.16/24"`, resolver, `hosts = ["pve1"]`)).Try("apply").
			ExpectError("k8s has no DHCP", "dhcp-0", "10.20.0.0/24").ExpectError("nodns-0 needs dns", "dns.servers").
			ExpectError("10.21.0.12 is outside").ExpectError("Write 10.20.0.13/24").
			ExpectError("10.20.0.1 is the gateway").
			ExpectError("Remove vlan").ExpectError("MTU of jumbo-0 is above").
			ExpectError("No allowed host is in the network k8s", "pve2, pve3")
	})
	expect.Equal(t, "the number of writes", len(writes), 0)

	ws.Write(on("talos", `address = "none"`, noWait)).Plan()
}

func TestAnUnmanagedVNetIsAPlainBridgeThatNeedsOnlyItsOwnGrant(t *testing.T) {
	sim, ws := start(t, testenv.WithToken("narrow",
		testenv.Grant{Path: "/vms", Role: "PVEVMAdmin"}, testenv.Grant{Path: "/storage", Role: "PVEDatastoreAdmin"}, testenv.Grant{Path: "/nodes", Role: "PVEAuditor"},
		testenv.Grant{Path: "/sdn/zones/localnetwork/vmbr0", Role: "PVESDNUser"}, testenv.Grant{Path: "/sdn/zones/lab/lab", Role: "PVESDNUser"}))
	addVNet(t, sim, "lab", "The lab")
	addVNet(t, sim, "k8s", vnetMark(1450))
	ws.Env["PVE_API_TOKEN"], ws.Env["PVE_REGION"] = sim.TokenOf("narrow"), "lab"
	ws.Write(single(shared, resolver, `networks = [{ bridge = "k8s", address = "10.20.0.11/24" }]`)).Try("plan").ExpectError("SDN.Audit on /sdn/zones")

	ws.Write(single(shared, noWait, `networks = [{ bridge = "lab" }]`)).Apply()
	vm := sim.API.VMNamed("n-1")
	expect.Lacks(t, "the NIC", vm.Config["net0"], "mtu")
	expect.Lacks(t, "the host", vm.Host, "pve1")
	for _, request := range sim.RequestsDuring(func() { ws.ExpectEmptyPlan() }) {
		if strings.HasSuffix(request.Path, "/network") || strings.Contains(request.Path, "/sdn") {
			t.Errorf("a refresh asked for %s", request.Path)
		}
	}
}

func TestAnMTUChangedElsewhereIsPendingUntilTheVMRestarts(t *testing.T) {
	sim, ws := start(t)
	addVNet(t, sim, "k8s", vnetMark(1450))
	const nic = `networks = [{ bridge = "k8s", address = "10.20.0.11/24", gateway = "10.20.0.1" }]`
	ws.Write(single(shared, nic, resolver)).Apply()
	vm := sim.API.VMNamed("n-1")
	expect.Equal(t, "the NIC's MTU", vm.Option("net0", "mtu"), "1")

	sim.API.Do("PUT", "/cluster/sdn/zones/k8s", "mtu=1400")
	sim.API.Do("PUT", "/cluster/sdn/vnets/k8s", "alias="+vnetMark(1400))
	sim.API.Do("PUT", "/cluster/sdn")
	sim.API.Migrate(vm.ID, map[string]string{"pve2": "pve3", "pve3": "pve2"}[vm.Host])
	ws.Apply().ExpectWarning("n-1 waits for a restart", "mtu")
	expect.Equal(t, "what is pending", pendingOf(ws, one), "mtu")

	sim.API.Power(vm.ID, "stop")
	sim.API.Power(vm.ID, "start")
	ws.ExpectEmptyPlan().ExpectNoWarnings()
	ws.Write(single(shared, nic)).Try("plan").ExpectError("n-1 needs dns")
}
