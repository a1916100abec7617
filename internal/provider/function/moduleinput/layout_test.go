package moduleinput_test

import (
	"fmt"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"terraform-provider-pve/internal/test/testenv/expect"
)

func expectLayout(t *testing.T, result cty.Value, want map[string]string) {
	t.Helper()
	expect.Equal(t, "the problems", result.GetAttr("problems").AsString(), "")
	for path, value := range want {
		expect.Equal(t, path, at(t, result, path), value)
	}
}

func TestValuesAreConvertedAsTerraformWould(t *testing.T) {
	t.Parallel()
	expectLayout(t, layOut(t, `rollout = { rebuild = "true", reboot = null }`, `worker_pools = { a = { count = "2", address_block = 1, disk_gib = 2.5, labels = { rack = 7 }, hosts = ["b", "a", "b"] } }`), map[string]string{
		"rollout":                 `{"max_unavailable":1,"reboot":false,"rebuild":true,"replace":false}`,
		"pools/a/labels":          `{"rack":"7"}`,
		"nodes/prod-a-2/hosts":    `["a","b"]`,
		"nodes/prod-a-2/disk_gib": "2.5", "nodes/prod-a-2/cores": "2", "nodes/prod-a-2/address": `"192.0.2.62/24"`,
	})
}

func TestWhatIsUnknownStaysSoAndRefusesNothing(t *testing.T) {
	t.Parallel()
	expectLayout(t, layOut(t, pool(`cores = later, user_data = later, taints = [later], labels = { a = later }`), `node_overrides = { prod-a-1 = { memory_mib = later } }`,
		`network = { bridge = later, addressing = "static", cidr = later, gateway = later, api_vip = later, ingress_pool = [later] }`,
		`rollout = later`, `firewall = later`, `drain = later`, `kubernetes_version = later`, `storage = later`, `hosts = later`, `template = later`,
		`kubernetes = later`, `etcd = later`, `csi = { storages = later }`, `ssh_keys = [later]`, `control_plane = { count = 3, ha = true }`,
	), map[string]string{
		"nodes/prod-a-1/cores": "later", "nodes/prod-a-1/memory_mib": "later", "nodes/prod-a-1/address": "later", "nodes/prod-a-1/disk_gib": "32",
		"nodes/prod-cp-1/cores": "2", "rollout/rebuild": "later", "firewalls/worker/cluster_cidrs": "later", "has/csi": "true", "api_endpoint": "later",
	})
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
