package moduleinput_test

import (
	"fmt"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"terraform-provider-pve/internal/test/testenv/expect"
)

func expectLayout(t *testing.T, result cty.Value, want results) {
	t.Helper()
	expect.Equal(t, "the problems", result.GetAttr("problems").AsString(), "")
	want.expectIn(t, result)
}

func TestValuesAreConvertedAsTerraformWould(t *testing.T) {
	t.Parallel()
	expectLayout(t, layOut(t, `rollout = { rebuild = "true", reboot = null }`, `worker_pools = { a = { count = "2", address_block = 1, disk_gib = 2.5, labels = { rack = 7 }, hosts = ["b", "a", "b"] } }`), results{
		"pools/a/rollout":           `{"max_unavailable":1,"reboot":false,"rebuild":true,"replace":false,"upgrade":null}`,
		"pools/a/first_boot/labels": `{"rack":"7"}`,
		"nodes/prod-a-2/hosts":      `["a","b"]`,
		"nodes/prod-a-2/disk_gib":   "2.5", "nodes/prod-a-2/cores": "2", "nodes/prod-a-2/networks/0/address": `"192.0.2.62/24"`,
	})
}

func TestWhatIsUnknownStaysSoAndRefusesNothing(t *testing.T) {
	t.Parallel()
	expectLayout(t, layOut(t, pool(`cores = later, user_data = later, taints = [later], labels = { a = later }`), `node_overrides = { prod-a-1 = { memory_mib = later } }`,
		`network = { bridge = later, addressing = "static", cidr = later, gateway = later, api_vip = later, ingress_pool = [later] }`,
		`rollout = later`, `firewall = later`, `drain = later`, `kubernetes_version = later`, `storage = later`, `hosts = later`, `template = later`,
		`kubernetes = later`, `etcd = later`, `csi = { storages = later }`, `ssh_keys = [later]`, `control_plane = { count = 3, ha = true }`,
	), results{
		"nodes/prod-a-1/cores": "later", "nodes/prod-a-1/memory_mib": "later", "nodes/prod-a-1/networks/0/address": "later", "nodes/prod-a-1/disk_gib": "32",
		"nodes/prod-cp-1/cores": "2", "pools/a/rollout/rebuild": "later", "pools/a/firewall/cluster_cidrs": "later", "has/csi": "true", "api_endpoint": "later",
		"revision/settings": "later", "access/own_kubeconfig": "later", "access/etcd_from_secrets": "later", "tokens/control_planes_on_csi_storage": "later",
	})
}

func TestTheLayoutGivesEachResourceItsArguments(t *testing.T) {
	t.Parallel()
	const (
		tunnels  = `kubernetes = { server = "https://127.0.0.1:16443" }` + "\n" + `etcd = { endpoints = ["https://127.0.0.1:12379"] }`
		rebuild  = `rollout = { rebuild = true }` + "\n"
		firewall = `firewall = {
			presets = { kubernetes_api = ["203.0.113.0/24"], etcd = ["203.0.113.7"], http = ["203.0.113.0/24"] }
			rules = { ports = { protocol = "tcp", port = "30000-32767", roles = ["worker"] } }
		}`
	)
	for name, c := range map[string]struct {
		edits []string
		want  results
	}{
		"each pool counts within its own block, and one node can differ": {[]string{
			`control_plane = { count = 4 }`, `worker_pools = { zeta = { count = 3, address_block = 1, cores = 4, cpu_type = "host" }, alpha = { count = 1, address_block = 3 } }`,
			`node_overrides = { prod-cp-1 = { removed = true }, prod-cp-2 = { hosts = ["pve1"], vm_id = 500 }, prod-zeta-2 = { removed = true }, prod-zeta-3 = { address = "192.0.2.250", memory_mib = 2048 } }`,
			`vm_id_range = { from = 200, to = 300 }`,
		}, results{
			"addresses":                    `{"prod-alpha-1":"192.0.2.161","prod-cp-2":"192.0.2.12","prod-cp-3":"192.0.2.13","prod-cp-4":"192.0.2.14","prod-zeta-1":"192.0.2.61","prod-zeta-3":"192.0.2.250"}`,
			"nodes/prod-zeta-1/memory_mib": "4096", "nodes/prod-zeta-3/memory_mib": "2048", "nodes/prod-zeta-3/cores": "4", "nodes/prod-zeta-3/cpu_type": `"host"`,
			"nodes/prod-alpha-1/cpu_type": "null", "nodes/prod-alpha-1/storage": `"ceph-vm"`, "nodes/prod-cp-2/vm_id_range": "null", "nodes/prod-cp-3/vm_id_range/to": "300",
			"ha/storages": `{"prod-cp-3":"ceph-vm","prod-cp-4":"ceph-vm"}`,
		}},
		"a lone control plane serves the API on its own address, and is never rebuilt": {[]string{rebuild + network(""), pool("")}, results{
			"api_endpoint": `"192.0.2.11"`, "pools//rollout/rebuild": "false", "pools/a/rollout/rebuild": "true",
		}},
		"a region's only control plane is not the cluster's": {[]string{joined + rebuild + network("")}, results{
			"pools//rollout/rebuild": "true", "pools//bootstrap/join_only": "true", "has/secrets": "false", "has/cluster": "false", "tokens/node_cluster": `"prod"`,
		}},
		"kubeadm": {[]string{pool(`kubernetes_version = "1.33.1"`)}, results{
			"has/join_token": "true", "has/critical_settings": "false", "access/etcd_from_secrets": "true", "wait_for": `"node"`, "tokens/node_cluster": "null",
			"pools//first_boot/api_vip": `"192.0.2.10"`, "pools/a/first_boot/api_vip": "null", "pools/a/first_boot/labels": "null",
			"pools/a/bootstrap": `{"distribution":"kubeadm","ignore_preflight_errors":null,"join_only":null,"kubernetes_version":"1.33.1"}`,
		}},
		"kubeadm's ignored checks reach the VM": {
			[]string{`control_plane = { count = 1, kubeadm_config = "kind: InitConfiguration\nnodeRegistration: {ignorePreflightErrors: [NumCPU]}" }`},
			results{"pools//bootstrap/ignore_preflight_errors": `["NumCPU"]`},
		},
		"an empty gateway is an unset one": {
			[]string{`template = null`, `image = { url = "https://example.com/a.qcow2", prepare = { gateway = "" } }`}, results{"templates//gateway": "null"},
		},
		"k3s needs no way to etcd":                {[]string{k3s}, results{"access/etcd_from_secrets": "false", "has/join_token": "false", "has/critical_settings": "true"}},
		"a tunnel keeps the module's credentials": {[]string{k3s + tunnels}, results{"access": `{"etcd_from_secrets":true,"own_etcd":false,"own_kubeconfig":false}`}},
		"the user's own credentials are kept": {
			[]string{`kubernetes = { config_path = later, kubeconfig = null }`, `etcd = { external = true }`},
			results{"access/own_kubeconfig": "later", "access/own_etcd": "true", "access/etcd_from_secrets": "false"},
		},
		"custom needs only workers": {[]string{custom + `control_plane = null`, pool(""), `user_data = "#!/bin/sh\ntrue\n"`}, results{
			"has/secrets": "false", "has/ccm": "false", "has/cluster": "false", "has/fixed_ranges": "false", "wait_for": "null", "pools/a/bootstrap": "null", "pools/a/first_boot/pod_cidr": "null",
		}},
		"Talos's machine configuration alone has its addresses": {[]string{talos + network(`api_vip = "192.0.2.10", dns = ["192.0.2.53"]`)}, results{
			"nodes/prod-cp-1/networks/0/address": `"none"`, "nodes/prod-cp-1/networks/0/gateway": "null", "nodes/prod-cp-1/guest_address": `"192.0.2.11"`,
			"nodes/prod-cp-1/talos_links": `[{"address":"192.0.2.11/24","gateway":"192.0.2.1","mtu":null,"vip":"192.0.2.10"}]`,
			"pools//dns":                  "null", "dns/servers": `["192.0.2.53"]`, "talos_endpoint": `"https://192.0.2.10:6443"`, "wait_for": `"running"`, "has/kubeconfig": "false", "has/cluster": "true",
		}},
		"Talos on DHCP": {[]string{talos + `network = { bridge = "vmbr0" }`, `api_endpoint = "https://api.example.com:443/"`}, results{
			"nodes/prod-cp-1/networks/0/address": `"dhcp"`, "nodes/prod-cp-1/guest_address": "null", "talos_endpoint": `"https://api.example.com:443"`, "wait_for": `"address"`,
		}},
		"each role opens only what it serves": {[]string{pool(""), firewall}, results{
			"pools//firewall/presets": `{"etcd":["203.0.113.7"],"kubernetes_api":["203.0.113.0/24"]}`, "pools//firewall/rules": "{}",
			"pools/a/firewall/presets": `{"http":["203.0.113.0/24"],"https":[]}`, "pools/a/firewall/rules/ports/port": `"30000-32767"`,
			"pools/a/firewall/cluster_cidrs": `["10.244.0.0/16","192.0.2.0/24","192.0.2.10"]`,
		}},
		"a private network bounds the hosts, and serves the template's boot": {
			[]string{sdn(""), `template = null`, `image = { path = "node.img", firmware = "uefi", prepare = { address = "10.20.0.2/24" } }`, pool(`image = { path = "a.img" }, storage = "fast"`)},
			results{
				"templates/":  `{"dns":["192.0.2.53"],"firmware":"uefi","gateway":"10.20.0.1","hosts":["pve1"],"machine":null,"name":"prod-template","secure_boot":null,"storage":"ceph-vm","tpm":null}`,
				"templates/a": `{"dns":null,"firmware":"uefi","gateway":null,"hosts":["pve1"],"machine":null,"name":"prod-a-template","secure_boot":null,"storage":"fast","tpm":null}`,
				"ha/hosts":    `["pve1"]`, "nodes/prod-a-1/hosts": `["pve1"]`, "nodes/prod-a-1/networks/0/bridge": `"prod"`,
			},
		},
		"an external pool is announced on the second NIC": {[]string{network(external(`ingress_pool = ["198.51.100.64/28"]`))}, results{
			"ingress": `{"addresses":["198.51.100.64/28"],"gateway":"198.51.100.1","interfaces":["eth1"]}`, "nodes/prod-cp-1/networks/1/bridge": `"vmbr1"`,
		}},
		"the tokens' defaults": {[]string{`control_plane = { count = 1, schedulable = true }`, `csi = { storages = { ceph-vm = {} } }`}, results{
			"tokens": `{"ceph_client":"k8s-prod","control_planes_on_csi_storage":["prod-cp-1 (ceph-vm)"],"csi_disks_on":"nodes","node_cluster":null}`,
		}},
	} {
		t.Run(name, func(t *testing.T) { expectLayout(t, layOut(t, c.edits...), c.want) })
	}
}

// The text is hashed into each node's revision, so another byte would outdate every node.
func TestTheSettingsInARevisionKeepTheirForm(t *testing.T) {
	t.Parallel()
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	expectLayout(t, layOut(t), results{"revision/settings": `"{}"`})
	revision := layOut(t, `username = "ops"`, `ssh_keys = ["`+key+` <ü>"]`, network(`dns = ["192.0.2.53"], dns_search = [], mtu = 1400`)).GetAttr("revision")
	expect.Equal(t, "the settings", revision.GetAttr("settings").AsString(),
		`{"dns":["192.0.2.53"],"dns_search":[],"mtu":1400,"ssh_keys":["`+key+` \u003cü\u003e"],"username":"ops"}`)
	results{"inputs/network.mtu": `"1400"`, "inputs/username": `"\"ops\""`}.expectIn(t, revision)
}

func TestSoundCallsHaveNoProblem(t *testing.T) {
	t.Parallel()
	const zone = `labels = { "topology.kubernetes.io/region" = "dc1", "topology.kubernetes.io/zone" = "pve1" }, hosts = ["pve1"]`
	for _, edits := range [][]string{
		{pool(zone), `ccm = { enabled = false }`, `csi = { storages = { fast = {} } }`},
		{`distribution = "custom"`, `kubernetes_version = null`, `control_plane = null`, pool(""), `user_data = "#!/bin/sh\ntrue\n"`, `csi = { storages = { fast = {} } }`},
		{`distribution = "talos"`, `kubernetes_version = null`, pool(`taints = ["gpu:NoSchedule"]`), network(`dns = ["192.0.2.53"], ` + external(`api_vip = "198.51.100.10"`))},
		{`kubernetes = { server = "https://127.0.0.1:16443" }`, `etcd = { endpoints = ["https://127.0.0.1:12379"] }`, pool("")},
		{`vm_id_range = { from = 200, to = 300 }`, `node_overrides = { prod-cp-1 = { vm_id = 500, mac_address = "bc:24:11:00:00:01" } }`},
		{sdn(""), `template = null`, `image = { path = "node.img", prepare = { address = "10.20.0.2/24" } }`, `firewall = {}`, `ceph = { pool = { name = "k8s" } }`},
	} {
		expect.Equal(t, fmt.Sprint("the problems of ", edits), layOut(t, edits...).GetAttr("problems").AsString(), "")
	}
}

func BenchmarkTheLayoutOfNodes(b *testing.B) {
	for _, count := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				layOut(b, `network = { bridge = "vmbr0", api_vip = "192.0.2.10" }`, fmt.Sprintf("worker_pools = { a = { count = %d } }", count))
			}
		})
	}
}
