package node_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/firewall"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

type presets = map[string][]string

// walled gives a node a firewall that lets its cluster in, and more.
func walled(t *testing.T, config firewall.Config) edit {
	t.Helper()
	config.ClusterCIDRs = []string{"192.0.2.0/24"}
	policy, err := config.Compile()
	expect.NoError(t, err)
	return func(n *spec.Node) { n.Firewall = policy }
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
	onEachRelease(t, func(t *testing.T, sim *testenv.Sim, s *nodes.State) {
		const template = "/nodes/pve1/qemu/9100"
		addRule(sim, template, "action=ACCEPT", "dport=22")
		addRule(sim, template, "action=ACCEPT", "dport=6443")
		sim.API.Do("PUT", template+"/firewall/options", "policy_in=ACCEPT", "policy_out=DROP", "ipfilter=1", "dhcp=0")
		sim.API.Do("POST", template+"/firewall/ipset", "name=ipfilter-net0")
		n := single(vm120, noWait, nics(spec.Network{}, spec.Network{Address: "none"}), walled(t, firewall.Config{
			Presets: presets{
				"kubernetes_api": {"198.51.100.7/32", "2001:DB8::/32"}, "talos_api": {"198.51.100.5-198.51.100.9"}, "etcd": {}, "http": nil, "https": {"203.0.113.0/24"},
			},
			Rules: map[string]firewall.UserRule{"games": {Protocol: "udp", Port: "30000-32767"}},
		}))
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
		first := with(n, from("walled"))
		s.Apply(first).ExpectWarning("The datacenter firewall is off").ExpectWarning("replaces rules on its ports", "tcp/6443 from anywhere")
		s.ExpectEmptyPlan(first).ExpectWarning("not ours", "tcp/22").ExpectWarning("ipfilter-net0")

		s.Apply(with(n, rebuilds))
		expect.Equal(t, "the number of boots", len(boots), 2)
		expect.Contains(t, "the datacenter's options", firewallOptions(sim, "/cluster"), "enable= ")
	}, withTemplate(9100, "pve1", "walled", map[string]string{"scsi0": "ceph-vm:base-9100-disk-0,size=2G", "net0": "virtio,bridge=vmbr0"}))
}

func TestARunningNodesFirewallIsAddedEditedAndRemovedBesideOthers(t *testing.T) {
	token := grants{}.add("/", permission.ReadRegion).add("/sdn", permission.UseBridge).add("/storage", permission.AllocateDisks).
		add("/vms", permission.ReadVM, permission.MarkVM, permission.SetFirewall)
	sim, s := start(t, token.option())
	plain := single(vm120, noWait, nics(spec.Network{Bridge: "vmbr0", MTU: 1400}))
	for _, request := range sim.RequestsDuring(func() { s.Apply(plain); s.ExpectEmptyPlan(plain) }) {
		expect.Lacks(t, "a request for a node without a firewall", request.Path, "firewall")
	}
	sim.API.Do("PUT", "/cluster/firewall/options", "enable=1")
	before := sim.API.VM(120)
	path := before.Path()
	addRule(sim, path, "action=DROP", "dport=6443")

	n := with(plain, walled(t, firewall.Config{Presets: presets{"kubernetes_api": {"198.51.100.1"}, "http": {}}}))
	s.Token = sim.Token(testenv.BareToken)
	expectEachNeeded(sim, s, token, grants{}.add("/vms", permission.SetFirewall), n)
	s.Plan(n).ExpectSuccess().ExpectWarning("replaces rules on its ports", "in DROP tcp/6443")
	writes := sim.WritesDuring(func() { s.Apply(n) })
	expect.Equal(t, "the action", s.Actions["n-1"], "update")
	expect.Equal(t, "the last write", writes[len(writes)-1].Path, path+"/config")
	expect.Equal(t, "the NIC but for its flag", strings.Replace(sim.API.VM(120).Config["net0"], ",firewall=1", "", 1), before.Config["net0"])
	expect.Equal(t, "the NIC's flag", sim.API.VM(120).Option("net0", "firewall"), "1")
	s.ExpectEmptyPlan(n).ExpectNoWarnings()

	// Someone shifts every position between our read and our delete, and a reply is lost.
	sim.Inject(pvesim.Fault{Method: "POST", Path: "firewall/rules$", Times: 1, DropReply: true})
	sim.Inject(pvesim.Fault{Method: "DELETE", Path: "firewall/rules/", Times: 1, Before: func() {
		expectRules(t, sim, withBase("ACCEPT tcp 6443 198.51.100.1", "ACCEPT tcp 6443 198.51.100.2", "ACCEPT tcp 80")...)
		addRule(sim, path, "action=ACCEPT", "dport=22")
	}})
	n = with(plain, walled(t, firewall.Config{Presets: presets{"kubernetes_api": {"198.51.100.2"}}}))
	s.Apply(n)
	want := withBase("ACCEPT tcp 6443 198.51.100.2", "ACCEPT tcp 22")
	expectRules(t, sim, want...)

	addRule(sim, path, "action=ACCEPT", "dport=6443", "source=198.51.100.2", "comment=pve-k8s/v1 kubernetes_api")
	addRule(sim, path, "action=ACCEPT", "dport=6443", "source=203.0.113.66")
	sim.API.Do("PUT", path+"/firewall/options", "enable=0")
	sim.API.Configure(120, "net0="+before.Config["net0"])
	s.Plan(n).ExpectSuccess()
	expect.Contains(t, "what the refresh found", strings.Join(s.Node("n-1").FirewallRules, "\n"), "203.0.113.66", "enable=0", "net0 bypasses the firewall")
	s.Apply(n)
	expectRules(t, sim, want...)
	expect.Equal(t, "the options and the NIC's flag", firewallOptions(sim, path)+sim.API.VM(120).Option("net0", "firewall"), inForce+"1")

	s.Apply(plain).ExpectWarning("tcp/22", "firewall is now off")
	expectRules(t, sim, "ACCEPT tcp 22")
	expect.Contains(t, "the options", firewallOptions(sim, path), "enable=0")
	s.ExpectEmptyPlan(plain).ExpectNoWarnings()
}

func TestANodeOutsideItsClustersNetworksIsWarnedOf(t *testing.T) {
	_, s := start(t)
	s.Plan(single(nics(spec.Network{Address: "203.0.113.4/24"}), walled(t, firewall.Config{}))).ExpectSuccess().
		ExpectWarning("outside its cluster's networks", "203.0.113.4")
}
