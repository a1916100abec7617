package nodevm_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/permission"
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

func addRule(sim *testenv.Sim, path string, params ...string) {
	sim.API.Do("POST", path+"/firewall/rules", append(params, "type=in", "enable=1", "proto=tcp")...)
}

func firewallOptions(sim *testenv.Sim, path string) string {
	var o map[string]testenv.Text
	sim.API.Get(&o, path+"/firewall/options")
	return fmt.Sprintf("enable=%s in=%s out=%s ipfilter=%s macfilter=%s dhcp=%s", o["enable"], o["policy_in"], o["policy_out"], o["ipfilter"], o["macfilter"], o["dhcp"])
}

const inForce = "enable=1 in=DROP out=ACCEPT ipfilter=0 macfilter=0 dhcp=1"

func TestAFirewallIsInForceBeforeTheFirstBootAndThroughARebuild(t *testing.T) {
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release, withTemplate(9100, "pve1", "walled", map[string]string{"scsi0": "ceph-vm:base-9100-disk-0,size=2G", "net0": "virtio,bridge=vmbr0"}))
		const template = "/nodes/pve1/qemu/9100"
		addRule(sim, template, "action=ACCEPT", "dport=22")
		addRule(sim, template, "action=ACCEPT", "dport=6443")
		sim.API.Do("PUT", template+"/firewall/options", "policy_in=ACCEPT", "policy_out=DROP", "ipfilter=1", "dhcp=0")
		sim.API.Do("POST", template+"/firewall/ipset", "name=ipfilter-net0")
		config := func(lines ...string) string {
			return single(append(lines, `vm_id = 120`, noWait, `networks = [{}, { address = "none" }]`, walled(
				`presets = { kubernetes_api = ["198.51.100.7/32", "2001:DB8::/32"], talos_api = ["198.51.100.5-198.51.100.9"], etcd = [], http = null, https = ["203.0.113.0/24"] }`,
				`rules = { games = { protocol = "udp", port = "30000-32767" } }`))...)
		}
		want := withBase("ACCEPT tcp 22", "ACCEPT tcp 6443 198.51.100.7", "ACCEPT tcp 6443 2001:db8::/32", "ACCEPT tcp 50000 198.51.100.5-198.51.100.9",
			"ACCEPT tcp 80", "ACCEPT tcp 443 203.0.113.0/24", "ACCEPT udp 30000:32767")
		boots := make(chan struct{}, 8)
		sim.Inject(pvesim.Fault{Path: "120/status/start$", Before: func() {
			vm := sim.API.VM(120)
			expectRules(t, sim, want...)
			expect.Equal(t, "the options at boot", firewallOptions(sim, vm.Path()), inForce)
			expect.Equal(t, "the NICs' flags at boot", vm.Option("net0", "firewall")+vm.Option("net1", "firewall"), "11")
			boots <- struct{}{}
		}})
		ws := sim.Workspace(t).Write(config(`template = "walled"`))
		plan := ws.Plan()
		plan.ExpectWarning("The datacenter firewall is off")
		expect.Contains(t, "the plan", plan.Text(), "in ACCEPT tcp/6443 from 198.51.100.7", "in ACCEPT udp/30000:32767 from anywhere", "in ACCEPT from 192.0.2.0/24", "policy_in=DROP")
		ws.Apply(testenv.PlanFile).ExpectWarning("replaces rules on its ports", "tcp/6443 from anywhere")
		ws.ExpectEmptyPlan().ExpectWarning("not ours", "tcp/22").ExpectWarning("ipfilter-net0")

		ws.Write(config(shared, `rollout = { rebuild = true }`)).Apply()
		expect.Equal(t, "the number of boots", len(boots), 2)
		expect.Contains(t, "the datacenter's options", firewallOptions(sim, "/cluster"), "enable= ")
	})
}

func TestARunningNodesFirewallIsAddedEditedAndRemovedBesideOthers(t *testing.T) {
	token := grants{}.add("/", permission.ReadRegion).add("/sdn", permission.UseBridge).add("/storage", permission.AllocateDisks).
		add("/vms", permission.ReadVM, permission.MarkVM, permission.SetFirewall)
	sim, ws := start(t, token.option())
	config := func(lines ...string) string {
		return single(append(lines, shared, `vm_id = 120`, noWait, `networks = [{ bridge = "vmbr0", mtu = 1400 }]`)...)
	}
	for _, request := range sim.RequestsDuring(func() { ws.Write(config()).Apply(); ws.ExpectEmptyPlan() }) {
		expect.Lacks(t, "a request for a node without a firewall", request.Path, "firewall")
	}
	sim.API.Do("PUT", "/cluster/firewall/options", "enable=1")
	before := sim.API.VM(120)
	path := before.Path()
	addRule(sim, path, "action=DROP", "dport=6443")

	ws.Write(config(walled(`presets = { kubernetes_api = ["198.51.100.1"], http = [] }`)))
	ws.Env["PVE_API_TOKEN"] = sim.Token("tf@pve!ci")
	expectEachNeeded(sim, ws, token, grants{}.add("/vms", permission.SetFirewall))
	ws.Plan().ExpectActions(updated).ExpectWarning("replaces rules on its ports", "in DROP tcp/6443")
	writes := sim.WritesDuring(func() { ws.Apply(testenv.PlanFile) })
	expect.Equal(t, "the last write", writes[len(writes)-1].Path, path+"/config")
	expect.Equal(t, "the NIC but for its flag", strings.Replace(sim.API.VM(120).Config["net0"], ",firewall=1", "", 1), before.Config["net0"])
	expect.Equal(t, "the NIC's flag", sim.API.VM(120).Option("net0", "firewall"), "1")
	ws.ExpectEmptyPlan().ExpectNoWarnings()

	// Someone shifts every position between our read and our delete, and a reply is lost.
	sim.Inject(pvesim.Fault{Method: "POST", Path: "firewall/rules$", Times: 1, DropReply: true})
	sim.Inject(pvesim.Fault{Method: "DELETE", Path: "firewall/rules/", Times: 1, Before: func() {
		expectRules(t, sim, withBase("ACCEPT tcp 6443 198.51.100.1", "ACCEPT tcp 6443 198.51.100.2", "ACCEPT tcp 80")...)
		addRule(sim, path, "action=ACCEPT", "dport=22")
	}})
	ws.Write(config(walled(`presets = { kubernetes_api = ["198.51.100.2"] }`))).Apply()
	want := withBase("ACCEPT tcp 6443 198.51.100.2", "ACCEPT tcp 22")
	expectRules(t, sim, want...)

	addRule(sim, path, "action=ACCEPT", "dport=6443", "source=198.51.100.2", "comment=pve-k8s/v1 kubernetes_api")
	addRule(sim, path, "action=ACCEPT", "dport=6443", "source=203.0.113.66")
	sim.API.Do("PUT", path+"/firewall/options", "enable=0")
	sim.API.Configure(120, "net0="+before.Config["net0"])
	expect.Contains(t, "the plan", ws.Plan().ExpectActions(updated).Text(), "203.0.113.66", "enable=0", "net0 bypasses the firewall")
	ws.Apply(testenv.PlanFile)
	expectRules(t, sim, want...)
	expect.Equal(t, "the options and the NIC's flag", firewallOptions(sim, path)+sim.API.VM(120).Option("net0", "firewall"), inForce+"1")

	ws.Write(config()).Apply().ExpectWarning("tcp/22", "firewall is now off")
	expectRules(t, sim, "ACCEPT tcp 22")
	expect.Contains(t, "the options", firewallOptions(sim, path), "enable=0")
	ws.ExpectEmptyPlan().ExpectNoWarnings()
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

func TestARuleWithMisspeltSourcesIsWarnedOf(t *testing.T) {
	t.Parallel()
	ws := testenv.Start(t).Workspace(t)
	ws.Write(single(`template = "ubuntu-shared"`, walled(`rules = { ssh = { port = "22", source = ["192.0.2.5"] } }`))).Plan().ExpectWarning("open to everyone", "ssh")
	plan := ws.Write(single(`template = "ubuntu-shared"`, walled(`rules = { ssh = { port = "22", sources = ["0.0.0.0/0", "::/0"] } }`))).Plan()
	if text := fmt.Sprint(plan.Warnings); strings.Contains(text, "open to everyone") {
		t.Errorf("the advice does not end the warning: %s", text)
	}
}

func TestABadFirewallFailsAtPlan(t *testing.T) {
	sim, ws := start(t)
	ws.Write(single(shared, `networks = [{ address = "203.0.113.4/24" }]`, walled())).Plan().ExpectWarning("outside its cluster's networks", "203.0.113.4")
	expectRefusals(t, sim, ws, []badInput{
		{walled(`presets = { ssh = [] }`), []string{"Unknown firewall preset", "kubernetes_api"}},
		{walled(`presets = { etcd = ["192.0.2.7/24"] }`), []string{"Invalid firewall source", "192.0.2.0/24"}},
		{walled(`presets = { etcd = ["+admins"] }`), []string{"not an address"}},
		{walled(`rules = { a = { port = "90-80" } }`), []string{"Invalid port", "30000-32767"}},
		{walled(`rules = { a = { port = "22", sources = [] } }`), []string{"sources", "at least 1"}},
		{walled(`rules = { "a\nIN ACCEPT" = { port = "22" } }`), []string{"64 letters"}},
		{walled(`presets = { for p in ["etcd", "http"] : p => [for i in range(200) : "198.51.100.${i}"] }`), []string{"Too many firewall rules", "256"}},
	})
}
