package nodevm_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestNodesFollowTheHostsAndMTUOfANetworkInTheSamePlan(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		ws := sim.Workspace(t)
		config := func(mtu int, more ...string) string {
			on := func(host int) string {
				return fmt.Sprintf(`networks = [{ bridge = pve_sdn_network.k8s.bridge, address = "10.20.0.%d/24", gateway = pve_sdn_network.k8s.gateway }]`, host)
			}
			return fmt.Sprintf("resource \"pve_sdn_network\" \"k8s\" {\nname = \"k8s\"\ncidr = \"10.20.0.0/24\"\nhosts = [\"pve3\"]\nmtu = %d\n}\n", mtu) +
				group("waits", 1, append(more, shared, resolver, on(11))...) + group("rolls", 1, shared, resolver, on(12), `rollout = { reboot = true, rebuild = true }`)
		}
		const waits, rolls = "pve_k8s_node_vm.waits[0]", "pve_k8s_node_vm.rolls[0]"
		ws.Write(config(1450, `hosts = ["pve1"]`)).Try("plan").ExpectError("No allowed host is in the network", "pve3")
		ws.Write(config(1450)).Apply()
		expect.Same(t, "the hosts", append(hostsOf(sim, "waits"), hostsOf(sim, "rolls")...), "pve3", "pve3")
		waiting, rolling := sim.API.VMNamed("waits-0"), sim.API.VMNamed("rolls-0")
		expect.Equal(t, "the NIC's MTU", waiting.Option("net0", "mtu"), "1")

		writes := sim.WritesDuring(func() { ws.Write(config(1400)).Apply().ExpectWarning("waits-0 waits for a restart", "mtu") })
		expect.Equal(t, "what is pending without a rollout", pendingOf(ws, waits), "mtu")
		expect.Equal(t, "what is pending with one", pendingOf(ws, rolls), "")
		expect.Equal(t, "outdated", ws.Resource(waits).Get("outdated").Bool(), false)
		expect.Equal(t, "the writes to the waiting VM", countUnder(writes, waiting.Path()), 0)
		expect.Equal(t, "the restarts", countUnder(writes, rolling.Path()+"/status/reboot"), 1)
		if after := sim.API.VM(rolling.ID).Config; !maps.Equal(after, rolling.Config) {
			t.Errorf("the restarted VM has %v, and had %v", after, rolling.Config)
		}
		ws.ExpectEmptyPlan()

		ws.Write(config(1450)).Apply()
		expect.Equal(t, "what is pending once the MTU is as it was", pendingOf(ws, waits), "")
	})
}

func countUnder(requests []pvesim.Request, path string) (count int) {
	for _, request := range requests {
		if strings.HasPrefix(request.Path, path) {
			count++
		}
	}
	return count
}
