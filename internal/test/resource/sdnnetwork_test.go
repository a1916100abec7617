package resource

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const prodSubnet = "vnets/prod/subnets/prod-10.50.0.0-24"

func sdnNetwork(name, cidr string, lines ...string) string {
	return block("pve_sdn_network", name, append(lines, fmt.Sprintf("name = %q\ncidr = %q", name, cidr))...)
}

func prodNetwork(lines ...string) string { return sdnNetwork("prod", "10.50.0.0/24", lines...) }

// allOfSDN is its objects, applied and staged, one a line.
func allOfSDN(sim *testenv.Sim) string {
	paths := []string{"controllers", "zones", "vnets"}
	var vnets []struct{ VNet string }
	sim.API.Get(&vnets, "/cluster/sdn/vnets")
	for _, row := range vnets {
		paths = append(paths, "vnets/"+row.VNet+"/subnets")
	}
	var lines []string
	for _, path := range paths {
		var rows []map[string]json.RawMessage
		sim.API.Get(&rows, "/cluster/sdn/"+path, "pending=1")
		for _, row := range rows {
			line, _ := json.Marshal(row)
			lines = append(lines, string(line))
		}
	}
	return strings.Join(lines, "\n")
}

// wantApplied compares settings of an SDN object, which must have nothing pending.
func wantApplied(t *testing.T, sim *testenv.Sim, path string, settings ...string) {
	t.Helper()
	var got map[string]testenv.Text
	sim.API.Get(&got, "/cluster/sdn/"+path, "pending=1")
	for _, setting := range append(settings, "state=") {
		key, want, _ := strings.Cut(setting, "=")
		expect.Equal(t, key+" of "+path, string(got[key]), want)
	}
}

func TestTwoNetworksAreMadeEditedRenamedAndDestroyedTogether(t *testing.T) {
	sim, ws := start(t, testenv.WithToken("net", testenv.Grant{Path: "/", Role: "PVEAuditor"}, testenv.Grant{Path: "/sdn", Role: "PVESDNAdmin"}))
	ws.Env["PVE_API_TOKEN"] = sim.TokenOf("net")
	ws.Write(prodNetwork() + sdnNetwork("test", "10.51.0.0/24", `hosts = ["pve3", "pve2"]`, "tag = 77")).Apply().ExpectNoWarnings()
	wantApplied(t, sim, "zones/prod", "controller=evpn", "nodes=", "exitnodes=pve1,pve2,pve3", "mtu=1450")
	wantApplied(t, sim, prodSubnet, "gateway=10.50.0.1", "snat=1")
	wantApplied(t, sim, "zones/test", "nodes=pve2,pve3", "exitnodes=pve2,pve3")
	wantApplied(t, sim, "vnets/test", "tag=77")

	// The other network is renamed, and keeps its range. A subnet that was deleted by hand comes back.
	sim.API.Do(http.MethodDelete, "/cluster/sdn/"+prodSubnet)
	sim.API.Do(http.MethodPut, "/cluster/sdn")
	ws.Write(prodNetwork("mtu = 1400", "snat = false", "exit_hosts = []") + block("pve_sdn_network", "test", `name = "stage"`, `cidr = "10.51.0.0/24"`, "tag = 77")).
		Apply().ExpectNoWarnings()
	wantApplied(t, sim, "zones/prod", "mtu=1400", "exitnodes=", "exitnodes-primary=")
	wantApplied(t, sim, prodSubnet, "gateway=10.50.0.1", "snat=")
	wantApplied(t, sim, "vnets/stage", "tag=77")
	ws.ExpectEmptyPlan()

	ws.Destroy()
	expect.Lacks(t, "SDN, of which only the controller stays,", allOfSDN(sim), "\n")
}

func TestANetworkIsImportedOnlyWithItsMarkAndKeepsItsRange(t *testing.T) {
	sim, first := start(t)
	sim.API.Do(http.MethodPost, "/cluster/sdn/controllers", "controller=theirs", "type=evpn", "asn=64999", "peers=198.51.100.1")
	sim.API.Do(http.MethodPost, "/cluster/sdn/zones", "zone=office", "type=evpn", "controller=theirs", "vrf-vxlan=500")
	sim.API.Do(http.MethodPut, "/cluster/sdn")
	const poolAbove = `resource "pve_pool" "above" { name = pve_sdn_network.prod.bridge }` + "\n"
	first.Write(prodNetwork() + poolAbove).Apply()

	ws := reattach.Provider(t, sim.Workspace(t)).Write(prodNetwork())
	ws.Import("pve_sdn_network.prod", "prod")
	ws.ExpectEmptyPlan()

	ws.Write(sdnNetwork("prod", "10.60.0.0/24")+sdnNetwork("office", "10.1.0.0/24")+importBlock("pve_sdn_network.office", "office")+
		sdnNetwork("ids", "10.3.0.0/24", "vrf_tag = 500")+sdnNetwork("asn", "10.4.0.0/24", "asn = 65000")+sdnNetwork("second", "10.5.0.0/24", `controller = "mine"`)).Try("plan").
		ExpectError("cannot change", `back to "10.50.0.0/24"`).ExpectError("made no network office").
		ExpectError("500 is taken").ExpectError("set it to 64999").ExpectError("only one", "theirs")

	// The refusal comes at plan, before what depends on the network is destroyed.
	sim.API.Do(http.MethodPost, "/cluster/sdn/zones", "zone=lab", "type=simple")
	if writes := sim.WritesDuring(func() { first.Try("destroy").ExpectError("zone lab (new)") }); len(writes) > 0 {
		t.Errorf("a refused destroy wrote %v", writes)
	}
}

// holdApplyAt starts an apply and returns once it has sent a POST to path, which waits for release.
func holdApplyAt(t *testing.T, sim *testenv.Sim, ws *testenv.Workspace, path string, status int) (run *testenv.Running, release func()) {
	t.Helper()
	reached, hold := make(chan struct{}), make(chan struct{})
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: path, Times: 1, Before: func() { close(reached) }, Hold: hold, Status: status})
	run = ws.Start("apply")
	awaitOrFail(t, run, reached)
	return run, func() { close(hold) }
}

func TestAKilledCreateOfANetworkIsResumed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		release int
		at      string
	}{"8 with only the zone": {8, "/vnets$"}, "9 with the VNet too": {9, "/subnets$"}} {
		t.Run(name, func(t *testing.T) {
			sim, ws := start(t, testenv.WithRelease(c.release))
			run, release := holdApplyAt(t, sim, ws.Write(prodNetwork()), c.at, http.StatusInternalServerError)
			run.Kill()
			release()
			left := allOfSDN(sim)
			expect.Contains(t, "what is left to resume", left, `"state":"new"`)
			if c.release == 9 {
				// Another machine has no token, so to it the lock is someone else's.
				sim.Workspace(t).Write(prodNetwork()).Try("apply").ExpectError("SDN is locked", "pvesh delete /cluster/sdn/lock --force 1")
				expect.Equal(t, "SDN under someone's lock", allOfSDN(sim), left)
			}
			ws.Apply().ExpectNoWarnings()
			wantApplied(t, sim, "controllers/evpn")
			wantApplied(t, sim, prodSubnet, "gateway=10.50.0.1")
		})
	}
}

func TestAnInterruptReleasesTheSDNLockAndLeavesNothingStaged(t *testing.T) {
	sim, ws := start(t)
	run, release := holdApplyAt(t, sim, ws.Write(prodNetwork()), "/zones$", 0)
	run.Interrupt()
	await.For(t, "the interrupt to be noticed", func() bool { return strings.Contains(run.Output(), "Stopping operation") })
	release()
	run.Wait()
	// The provider may hear of it only after it has applied, which is as good.
	expect.Lacks(t, "SDN", allOfSDN(sim), `"state"`)
	sim.API.Do(http.MethodPost, "/cluster/sdn/zones", "zone=probe", "type=simple") // A lock would refuse this.
}

func TestNoSDNLockIsReleasedButThatOfAKilledRun(t *testing.T) {
	sim, ws := start(t)
	neighbour := sim.Workspace(t).Write(sdnNetwork("test", "10.51.0.0/24"))
	neighbour.Env["HOME"] = ws.Env["HOME"]
	run, release := holdApplyAt(t, sim, ws.Write(prodNetwork()), "/zones$", http.StatusInternalServerError)
	neighbour.Try("apply").ExpectError("SDN is locked")
	run.Kill()
	release()

	sim.API.Do(http.MethodDelete, "/cluster/sdn/lock", "force=1")
	sim.API.Do(http.MethodPost, "/cluster/sdn/lock", "allow-pending=1")
	ws.Try("apply").ExpectError("SDN is locked")
	if err := sim.API.Try(nil, http.MethodPost, "/cluster/sdn/lock", "allow-pending=1"); err == nil {
		t.Error("someone else's lock was released")
	}
}
