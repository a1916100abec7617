package resource

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/reserved"
)

func walled(lines ...string) string {
	return "firewall = {\ncluster_cidrs = [\"192.0.2.0/24\"]\n" + strings.Join(lines, "\n") + "\n}"
}

// expectRules compares the rules of VM 120, in any order.
func expectRules(t *testing.T, sim *testenv.Sim, want ...string) {
	t.Helper()
	var rules []map[string]testenv.Text
	sim.API.Get(&rules, sim.API.VM(120).Path()+"/firewall/rules")
	var got []string
	for _, r := range rules {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(r["action"], r["proto"], r["dport"], r["source"])), " "))
		expect.Equal(t, "a rule's switch and direction", r["enable"]+r["type"], "1in")
	}
	expect.Same(t, "the rules", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
}

func withBase(rules ...string) []string {
	return append(rules, "ACCEPT icmp", "ACCEPT ipv6-icmp", "ACCEPT 192.0.2.0/24")
}

// firewallSwitch is the option enable of a VM's firewall.
func firewallSwitch(sim *testenv.Sim, id int) string {
	var options struct{ Enable testenv.Text }
	sim.API.Get(&options, sim.API.VM(id).Path()+"/firewall/options")
	return string(options.Enable)
}

func TestAPlanShowsAFirewallsRulesAndTheirDrift(t *testing.T) {
	sim, ws := start(t)
	config := func(sources string) string {
		return single(shared, `vm_id = 120`, noWait, walled(`presets = { kubernetes_api = ["198.51.100.7/32"], etcd = [], http = null }`,
			`rules = { games = { protocol = "udp", port = "30000-32767", `+sources+` } }`))
	}
	plan := ws.Write(config(`source = ["192.0.2.5"]`)).Plan()
	plan.ExpectWarning("The datacenter firewall is off").ExpectWarning("open to everyone", "games")
	expect.Contains(t, "the plan", plan.Text(), "in ACCEPT tcp/6443 from 198.51.100.7", "in ACCEPT udp/30000:32767 from anywhere", "in ACCEPT from 192.0.2.0/24", "policy_in=DROP")
	ws.Apply(testenv.PlanFile)
	expectRules(t, sim, withBase("ACCEPT tcp 6443 198.51.100.7", "ACCEPT tcp 80", "ACCEPT udp 30000:32767")...)
	sim.API.Do("POST", sim.API.VM(120).Path()+"/firewall/rules", "type=in", "enable=1", "proto=tcp", "action=ACCEPT", "dport=22")
	ws.ExpectEmptyPlan().ExpectWarning("not ours", "tcp/22")

	vm := sim.API.VM(120)
	sim.API.Do("POST", vm.Path()+"/firewall/rules", "type=in", "enable=1", "proto=tcp", "action=ACCEPT", "dport=6443", "source=203.0.113.66")
	sim.API.Do("PUT", vm.Path()+"/firewall/options", "enable=0")
	sim.API.Configure(120, "net0="+strings.Replace(vm.Config["net0"], ",firewall=1", "", 1))
	expect.Contains(t, "the plan", ws.Plan().ExpectActions(updated).Text(), "203.0.113.66", "enable=0", "net0 bypasses the firewall")

	// The warning's advice ends it.
	expect.Lacks(t, "the warnings", ws.Write(config(`sources = ["0.0.0.0/0", "::/0"]`)).Plan().String(), "open to everyone")
}

func TestAFirewallThatWouldLockTheProviderOutIsWarnedOf(t *testing.T) {
	sim, ws := start(t)
	sim.API.Do("PUT", "/cluster/firewall/options", "enable=1")
	server := reserved.Server(t, http.NotFoundHandler())
	server.StartTLS()
	ws.WriteFile("kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "c", "users": [{"name": "u", "user": {"token": "t"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q}}], "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}]}`, server.URL))
	config := func(source string) string {
		return single(shared, `vm_id = 120`, noWait, `role = "control-plane"`, `kubernetes = { config_path = "kubeconfig" }`, fmt.Sprintf(`etcd = { endpoints = [%q] }`, server.URL),
			walled(fmt.Sprintf(`presets = { kubernetes_api = [%q], etcd = [%[1]q] }`, source)))
	}
	ws.Write(config("198.51.100.1")).Plan().ExpectWarning("out of Kubernetes", "127.0.0.1", "presets.kubernetes_api").ExpectWarning("out of etcd", "tcp/2379")
	ws.Apply(testenv.PlanFile)

	// The way back in needs neither Kubernetes nor etcd.
	server.Close()
	ws.Write(config("127.0.0.0/8")).Apply().ExpectNoWarnings()
	expectRules(t, sim, withBase("ACCEPT tcp 6443 127.0.0.0/8", "ACCEPT tcp 2379 127.0.0.0/8")...)
}

func TestAnAllowlistMayBeUnknownUntilApply(t *testing.T) {
	sim, ws := start(t)
	ws.Write(`resource "terraform_data" "office" { input = "198.51.100.1" }` + "\n" +
		single(shared, `vm_id = 120`, noWait, walled(`presets = { https = [terraform_data.office.output] }`))).Apply()
	expectRules(t, sim, withBase("ACCEPT tcp 443 198.51.100.1")...)
	ws.Write(`resource "terraform_data" "office" { input = "198.51.100.2" }` + "\n" +
		single(shared, `vm_id = 120`, noWait, walled(`presets = { https = [terraform_data.office.output] }`))).Apply()
	expectRules(t, sim, withBase("ACCEPT tcp 443 198.51.100.2")...)
}

func TestDroppingAFirewallThatFailedToApplyRemovesItsRules(t *testing.T) {
	sim, ws := start(t)
	plain := single(shared, static, `vm_id = 120`)
	ws.Write(plain).Apply()
	sim.Inject(pvesim.Fault{Method: http.MethodPut, Path: "/firewall/options$", Times: 1, Status: http.StatusInternalServerError, Message: "no room"})
	ws.Write(single(shared, static, `vm_id = 120`, walled())).Try("apply").ExpectError("no room")
	expectRules(t, sim, withBase()...)
	ws.Write(plain).Apply()
	expectRules(t, sim)
	ws.ExpectEmptyPlan()
}
