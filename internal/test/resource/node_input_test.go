package resource

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/node/boot"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/openssh"
	"terraform-provider-pve/internal/test/testenv/saved"
)

type badInput struct {
	lines string
	wants []string
}

// expectRefusals plans all the cases at once, each as a resource of its own.
func expectRefusals(t *testing.T, sim *testenv.Sim, ws *testenv.Workspace, cases []badInput) *testenv.Result {
	var config strings.Builder
	for i, c := range cases {
		if !strings.Contains(c.lines, "template =") {
			c.lines += "\n" + shared
		}
		config.WriteString(group(fmt.Sprint("case", i), 1, c.lines))
	}
	var result *testenv.Result
	writes := sim.WritesDuring(func() { result = ws.Write(config.String()).Try("apply") })
	expect.Equal(t, "the number of writes", len(writes), 0)
	for i, c := range cases {
		result.ExpectError(append(c.wants, fmt.Sprintf("pve_k8s_node_vm.case%d", i))...)
	}
	return result
}

func TestANodesMalformedInputFailsAtPlanWithItsFix(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		sim := testenv.Start(t)
		ws := sim.Workspace(t).Using(cli)
		private := openssh.NewKey(t).Private
		ws.WriteFile("id", private)
		result := expectRefusals(t, sim, ws, []badInput{
			{`networks = [{ address = "192.0.2.21" }]`, []string{"networks[0].address", `"192.0.2.21/24"`}},
			{`networks = [{}, { address = "192.0.2.2510/24" }]`, []string{"networks[1].address", "not an IPv4 address"}},
			{`networks = [{ gateway = "192.0.2.1" }]`, []string{"networks[0].gateway", "static"}},
			{`networks = [{ bridge = "vmbr0,firewall=0" }]`, []string{"networks[0].bridge", "vmbr0"}},
			{`networks = [{ mac_address = "01:00:00:00:00:01" }]`, []string{"mac_address", "multicast"}},
			{`dns = { servers = ["1.1.1.1,8.8.8.8"] }`, []string{"dns.servers[0]", "one address"}},
			{`memory_mib = 8`, []string{"memory_mib = 8192"}},
			{`vm_id = 9999`, []string{"CSI driver", "vm_id"}},
			{`vm_id_range = { from = 300, to = 200 }`, []string{"vm_id_range", "Swap"}},
			{`tags = ["a;b"]`, []string{"tags", "one tag"}},
			{`pci_mappings = ["0000:01:00.0"]`, []string{"pci_mappings", "Resource Mappings"}},
			{`cloud_init = { ssh_keys = [file("id")] }`, []string{"cloud_init.ssh_keys[0]", "private key"}},
			{`cloud_init = { user_data = "#cloud-config\na: [\n" }`, []string{"cloud_init.user_data", "line"}},
			{`cloud_init = { user_data_volume = "local:snippets/a.yaml", username = "ops" }`, []string{"user_data_volume", "would be lost"}},
			{"agent = false\nwait_for = \"agent\"", []string{"wait_for", "agent is false"}},
		})
		expect.Lacks(t, "the output", result.Stdout+result.Stderr, strings.Split(private, "\n")[2])
	})
}

func TestInputPastALimitOrABadFirewallIsRefusedAtPlanWithAWayOut(t *testing.T) {
	sim, ws := start(t)
	ws.WriteFile("keys", strings.Repeat("# a comment\n", 11_000))
	ws.WriteFile("large", "#!/bin/sh\n"+strings.Repeat("#", 1<<20))
	ws.WriteFile("aliases", saved.Aliases(17))
	const cluster, sources = `cluster_cidrs = ["192.0.2.0/24"]`, `[for i in range(%d) : cidrhost("2001:db8::/64", i)]`
	expectRefusals(t, sim, ws, []badInput{
		{`networks = [for i in range(33) : {}]`, []string{"networks has 33", "at most 32", "VLANs"}},
		{`data_disks = { for i in range(15) : "d${i}" => { size_gib = 1 } }`, []string{"data_disks has 15", "at most 14", "persistent volumes"}},
		{fmt.Sprintf(`firewall = { cluster_cidrs = `+sources+` }`, 257), []string{"firewall.cluster_cidrs has 257", "at most 256", "wider CIDRs"}},
		{`firewall = { ` + cluster + `, rules = { for i in range(257) : "r${i}" => { port = i + 1 } } }`, []string{"firewall.rules has 257", "at most 256", "ranges"}},
		{fmt.Sprintf(`firewall = { `+cluster+`, presets = { http = `+sources+`, https = `+sources+` } }`, 130, 130), []string{"firewall", "may have 256", "wider CIDRs"}},
		{`cloud_init = { ssh_keys = [file("keys"), file("keys")] }`, []string{"cloud_init.ssh_keys", "256 KiB", "Give fewer"}},
		{`cloud_init = { user_data = base64gzip(file("large")) }`, []string{"cloud_init.user_data", "1 MiB", "in the template"}},
		{`cloud_init = { vendor_data = "#cloud-config\n${file("aliases")}" }`, []string{"cloud_init.vendor_data", "16 MiB", "fewer aliases"}},
		{`cloud_init = { network_data = "version: 2\n${file("aliases")}" }`, []string{"cloud_init.network_data", "16 MiB", "fewer aliases"}},
		{walled(`presets = { ssh = [] }`), []string{"Unknown firewall preset", "kubernetes_api"}},
		{walled(`presets = { etcd = ["192.0.2.7/24"] }`), []string{"Invalid firewall source", "192.0.2.0/24"}},
		{walled(`presets = { etcd = ["+datacenter/admins"] }`), []string{"not an address", "+dc/admins"}},
		{walled(`rules = { a = { port = "90-80" } }`), []string{"Invalid port", "30000-32767"}},
		{walled(`rules = { a = { port = "22", sources = [] } }`), []string{"sources", "at least 1"}},
		{walled(`rules = { "a\nIN ACCEPT" = { port = "22" } }`), []string{"64 letters"}},
		{walled(`presets = { for p in ["etcd", "http"] : p => [for i in range(200) : "198.51.100.${i}"] }`), []string{"Too many firewall rules", "256"}},
	})
}

func TestWhatProxmoxLacksForANodeFailsAtPlanWithItsFix(t *testing.T) {
	sim, ws := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.VMs = append(w.VMs, pvesim.VM{ID: 200, Host: "pve1", Config: map[string]string{"name": "other", "memory": "1024"}})
		w.Storages[0].Content = []string{"iso", "vztmpl"}
	}))
	const userData = `user_data = "#cloud-config\n{}\n"`
	expectRefusals(t, sim, ws, []badInput{
		{`template = "ubunto"`, []string{"Unknown template ubunto", "ubuntu-shared (9001)"}},
		{`template = 200`, []string{"not a template", "qm template 200"}},
		{`storage = "ceph"`, []string{"Unknown storage ceph", "ceph-vm, local-lvm"}},
		{`storage = "local"`, []string{"pvesm set local --content iso,vztmpl,images"}},
		{`data_disks = { logs = { size_gib = 1, storage = "slow" } }`, []string{`data_disks["logs"].storage`, "Unknown storage slow"}},
		{`networks = [{ bridge = "vmbr9" }]`, []string{"networks[0].bridge", "one of: vmbr0"}},
		{`vm_id = 9000`, []string{"The id 9000 is taken", "vm_id"}},
		{`hosts = ["pve9"]`, []string{"Unknown host pve9", "pve1, pve2, pve3"}},
		{`pool = "nope"`, []string{"Unknown pool nope", "pveum pool add nope"}},
		{`disk_gib = 2`, []string{"disk_gib", "3.5 or more"}},
		{`cores = 65`, []string{"cores", "64 or fewer"}},
		{`memory_mib = 300000`, []string{"fits on no host", "pve2: 262144 MiB in all"}},
		{`pci_mappings = ["gpu"]`, []string{"pci_mappings[0]", "Resource Mappings"}},
		{`wait_for = "node"`, []string{"wait_for", "Set kubernetes"}},
		{"linked_clone = true\nstorage = \"local-lvm\"", []string{"linked clone stays", "Remove storage"}},
		{local + "\nlinked_clone = true\nhosts = [\"pve2\"]", []string{"cannot leave its template's host", "shared storage"}},
		{`cloud_init = { ` + userData + ` }`, []string{"cloud_init.storage", "pvesm set local --content iso,vztmpl,import"}},
		{`cloud_init = { delivery = "snippet", ` + userData + ` }`, []string{"pvesm set local --content iso,vztmpl,snippets"}},
		{`cloud_init = { storage = "ceph-vm", ` + userData + ` }`, []string{"cloud_init.storage", "No rbd storage can"}},
	})
	ws.Write(group("w", 2, shared, static)).Try("plan").ExpectError("Two nodes have the address 192.0.2.21")
	apart := strings.Replace(static, " }]", ", vlan = terraform_data.vlan.output + count.index }]", 1)
	ws.Write(group("w", 2, shared, apart) + `resource "terraform_data" "vlan" { input = 10 }`).Plan()
}

func TestANodesValuesThatAreUnknownAtPlanAreCheckedAtApply(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		sim := testenv.Start(t)
		config := func(memory int) string {
			return fmt.Sprintf(`resource "terraform_data" "late" {
  input = { template = "ubuntu-shared", storage = "local-lvm", bridge = "vmbr0", address = "192.0.2.21/24", host = "pve2", data = "#cloud-config\n{}\n", memory = %d }
}
locals { late = terraform_data.late.output }
`, memory) + single(`template = local.late.template`, `storage = local.late.storage`, `hosts = [local.late.host]`, `memory_mib = local.late.memory`,
				`networks = [{ bridge = local.late.bridge, address = local.late.address, gateway = "192.0.2.1" }]`, `cloud_init = { user_data = local.late.data }`)
		}
		ws := sim.Workspace(t).Using(cli)
		ws.Write(config(2048)).Apply()
		ws.Write(config(4096)).Apply()
		vm := sim.API.VMNamed("n-1")
		expect.Equal(t, "the host and memory", vm.Host+" "+vm.Config["memory"], "pve2 4096")
		expect.Equal(t, "outdated", ws.Resource(one).Get("outdated").Bool(), false)
		ws.ExpectEmptyPlan()
	})
}

func TestACreatesTimeoutBoundsTheWaitsForAMissingAgent(t *testing.T) {
	t.Parallel()
	var briefWait string
	neverReported := []string{"strict-0 never reported its agent", "timeouts.create", "qemu-guest-agent"}
	testenv.RaiseLimitUntil(func(limit time.Duration) *testenv.Result {
		sim, timeout := testenv.Start(t), testenv.Timeout("create", limit)
		for _, name := range []string{"dhcp-0", "strict-0"} {
			sim.SetGuestBehaviour(name, pvesim.GuestBehaviour{NoAgent: true})
		}
		briefWait = fmt.Sprint("no answer within ", min(limit/2, boot.AddressWait))
		return sim.Workspace(t).Write(group("dhcp", 1, shared, timeout) + group("strict", 1, shared, timeout, `wait_for = "agent"`)).Try("apply")
	}, func(r *testenv.Result) bool {
		return r.FailedWith(neverReported...) && strings.Contains(r.String(), "is not known yet")
	}).ExpectError(neverReported...).ExpectWarning("The address of dhcp-0 is not known yet", briefWait, "qemu-guest-agent")
}

func TestALostKubeconfigHasAWayOut(t *testing.T) {
	sim, ws := start(t)
	ws.Write(single(shared, static, `kubernetes = { config_path = "nope" }`)).Apply().ExpectWarning("cannot be retired without it")
	ws.Try("destroy").ExpectError("n-1 cannot be drained", "PVE_FORCE_REMOVAL=n-1")
	ws.Env["PVE_FORCE_REMOVAL"] = "n-1"
	ws.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames())
}
