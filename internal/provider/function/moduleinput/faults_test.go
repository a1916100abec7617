package moduleinput_test

import (
	"strings"
	"testing"
)

// slip is an edit of a sound call, the input that its one fault names, and some of what that says.
type slip struct{ edit, input, says string }

func expectOneFault(t *testing.T, problems string, want slip) {
	t.Helper()
	if !strings.HasPrefix(problems, want.input+": ") || !strings.Contains(problems, want.says) || strings.Contains(problems, "\n\n") || strings.Contains(problems, "pve_k8s") {
		t.Errorf("%s\nwant one fault of %s that says %q, got:\n%s", want.edit, want.input, want.says, problems)
	}
}

func expectRefused(t *testing.T, slips []slip) {
	t.Helper()
	for _, s := range slips {
		result := layOut(t, s.edit)
		expectOneFault(t, result.GetAttr("problems").AsString(), s)
		if nodes := at(t, result, "nodes"); nodes != "{}" {
			t.Errorf("%s\nleaves nodes that would stop a destroy: %s", s.edit, nodes)
		}
	}
}

func TestAnUnknownKeyAtAnyDepthIsRefusedWithTheRightOne(t *testing.T) {
	t.Parallel()
	var slips []slip
	for _, s := range []slip{
		{`csi = { storages = { fast = { reclaimPolicy = "Retain" } } }`, "csi.storages.fast.reclaimPolicy", "reclaim_policy"},
		{`ceph = { pool = { name = "k8s" }, storage_class = { fsType = "xfs" } }`, "ceph.storage_class.fsType", "fstype"},
		{pool(`taint = ["a:NoSchedule"]`), "worker_pools.a.taint", "taints"},
		{pool(`cpus = 4`), "worker_pools.a.cpus", "cores"},
		{pool(`disk_size = null`), "worker_pools.a.disk_size", "disk_gib"},
		{pool(`data_disks = { logs = { size = 4 } }`), "worker_pools.a.data_disks.logs.size", "size_gib"},
		{pool(`image = { path = "node.img", sha256 = "00" }`), "worker_pools.a.image.sha256", "checksum"},
		{`control_plane = { count = 1, memory = 8192 }`, "control_plane.memory", "memory_mib"},
		{`control_plane = { cuont = 1 }`, "control_plane.cuont", "count"},
		{network(`api_vip = "192.0.2.10", vlan_tag = 20`), "network.vlan_tag", "vlan"},
		{network(`api_vip = "192.0.2.10", dns_servers = ["192.0.2.53"]`), "network.dns_servers", "dns"},
		{network(`api_vip = "192.0.2.10", anchor_cidr = "169.254.32.0/20"`), "network.anchor_cidr", "external.anchor_cidr"},
		{network(external(`api_vip = "198.51.100.10", vlan_id = 3`)), "network.external.vlan_id", "vlan"},
		{`node_overrides = { prod-cp-1 = { remove = true } }`, "node_overrides.prod-cp-1.remove", "removed"},
		{`rollout = { restart = true }`, "rollout.restart", "reboot"},
		{`rollout = { maxUnavailable = 2 }`, "rollout.maxUnavailable", "max_unavailable"},
		{`drain = { delete_local_volume = true }`, "drain.delete_local_volume", "delete_local_volumes"},
		{`firewall = { kubernetes_api = ["203.0.113.0/24"] }`, "firewall.kubernetes_api", "presets"},
		{`firewall = { presets = { kubernetes = [] } }`, "firewall.presets.kubernetes", "kubernetes_api"},
		{`firewall = { rules = { a = { protocol = "tcp", port = "22", source = ["203.0.113.7"] } } }`, "firewall.rules.a.source", "sources"},
		{`vm_id_range = { from = 200, end = 300 }`, "vm_id_range.end", "to"},
		{`ccm = { enable = false }`, "ccm.enable", "enabled"},
		{`secrets = { token_rotate = "2" }`, "secrets.token_rotate", "token_rotation"},
	} {
		slips = append(slips, slip{s.edit, s.input, `Did you mean "` + s.says + `"?`})
	}
	expectRefused(t, append(slips, slip{`timeouts = { zzz = "1m" }`, "timeouts.zzz", "no such key. The keys here are create, update, delete."}))
}

func TestAValueOfTheWrongKindIsRefused(t *testing.T) {
	t.Parallel()
	expectRefused(t, []slip{
		{`control_plane = 3`, "control_plane", "{ count = … }"},
		{`control_plane = { cores = 4 }`, "control_plane.count", "is required"},
		{`control_plane = { count = 1.5 }`, "control_plane.count", "whole number"},
		{`control_plane = { count = later }`, "control_plane.count", "must be known at plan"},
		{`ccm = { enabled = later }`, "ccm.enabled", "must be known at plan"},
		{`worker_pools = [{ count = 1 }]`, "worker_pools", "Write a map"},
		{`worker_pools = { a = null }`, "worker_pools.a", "It is null"},
		{pool(`memory_mib = "8G"`), "worker_pools.a.memory_mib", "with no unit"},
		{pool(`taints = "gpu:NoSchedule"`), "worker_pools.a.taints", "Write a list"},
		{pool(`taints = [{ key = "gpu" }]`), "worker_pools.a.taints[0]", "one text"},
		{`rollout = { rebuild = "yes" }`, "rollout.rebuild", "true or false"},
	})
}

func TestSlipsInTheClusterAndItsPoolsAreRefusedWithTheirFix(t *testing.T) {
	t.Parallel()
	expectRefused(t, []slip{
		{`name = "Prod"`, "name", "Set name to"},
		{`distribution = "rke2"`, "distribution", "Set distribution to"},
		{`kubernetes_version = "1.34"`, "kubernetes_version", "all three numbers"},
		{`kubernetes_version = null`, "kubernetes_version", "It has no default"},
		{`image = { path = "node.img" }`, "image", "Set either image"},
		{`vendor_data = "#cloud-config"`, "vendor_data", `is for distribution = "custom"`},
		{`distribution = "talos"`, "kubernetes_version", "Talos has no use for it"},
		{`control_plane = null`, "control_plane", "needs a control plane"},
		{`control_plane = { count = 1000000000 }`, "control_plane.count", "up to 9"},
		{`node_overrides = { prod-cp-1 = { removed = true } }`, "node_overrides", "removes every control plane"},
		{`node_overrides = { cp-1 = { removed = true } }`, "node_overrides.cp-1", "names no node of this cluster"},
		{`worker_pools = { cp = { count = 1, address_block = 1 } }`, "worker_pools.cp", "which names the control planes"},
		{`worker_pools = { ` + strings.Repeat("a", 48) + ` = { count = 1, address_block = 1 } }`, "worker_pools." + strings.Repeat("a", 48), "A host name holds 63"},
		{`name = "` + strings.Repeat("a", 60) + `"`, "name", "at most 40"},
		{pool(`kubernetes_version = "1.34.10"`), "worker_pools.a.kubernetes_version", "never ahead"},
		{`kubernetes_version = "1.35.0"` + "\n" + pool(`kubernetes_version = "1.31.0"`), "worker_pools.a.kubernetes_version", "three minor versions behind"},
		{`hosts = ["pve1"]` + "\n" + pool(`hosts = ["pve1", "pve2", "pve3"]`), "worker_pools.a.hosts", "Add pve2, pve3 to hosts"},
		{`hosts = ["pve1"]` + "\n" + `control_plane = { count = 1, hosts = ["pve3"] }`, "control_plane.hosts", "Add pve3 to hosts"},
		{`hosts = ["pve1"]` + "\n" + `node_overrides = { prod-cp-1 = { hosts = ["pve3"] } }`, "node_overrides.prod-cp-1.hosts", "Add pve3 to hosts"},
		{pool("") + "\n" + `node_overrides = { prod-a-1 = { vm_id = 200 }, prod-cp-1 = { vm_id = 200 } }`, "node_overrides.prod-cp-1.vm_id", "prod-a-1 has the same"},
		{pool("") + "\n" + `ccm = { enabled = false }` + "\n" + `csi = { storages = { fast = {} } }`, "csi", "no volume could ever mount"},
	})
}

func TestSlipsInTheNetworkAreRefusedWithTheirFix(t *testing.T) {
	t.Parallel()
	expectRefused(t, []slip{
		{`network = { bridge = "vmbr0" }`, "network.api_vip", "known before any node boots"},
		{`network = { bridge = "vmbr0", gateway = "192.0.2.1", api_vip = "192.0.2.10" }`, "network.gateway", "has no effect with DHCP"},
		{`network = { bridge = "vmbr0", api_vip = "10.100.0.10" }`, "network.api_vip", "the Services' range (10.96.0.0/12)"},
		{network(`api_vip = "198.51.100.10"`), "network.api_vip", "within network.cidr"},
		{network(`api_vip = "192.0.2.1"`), "network.api_vip", "is the gateway's address"},
		{network(`api_vip = "192.0.2.60"`), "network.api_vip", "block 0, where control_plane would grow"},
		{network(`pod_cidr = "192.0.0.0/16"`), "network.cidr", "the pods' range (192.0.0.0/16)"},
		{`worker_pools = { a = { count = 1 } }`, "worker_pools.a.address_block", "each pool names its address_block"},
		{`worker_pools = { a = { count = 1, address_block = 1 }, b = { count = 0, address_block = 1 } }`, "worker_pools.b.address_block", "worker_pools.a and worker_pools.b share block 1"},
		{`worker_pools = { a = { count = 2, address_block = 5 } }`, "worker_pools.a.address_block", "no room for index 0 of block 5"},
		{`storage = later`, "control_plane.ha", "not known until apply"},
		{`worker_pools = { a = { count = 51, address_block = 1 } }`, "worker_pools.a.count", "holds 50 nodes"},
		{`node_overrides = { prod-cp-1 = { address = "192.0.2.1" } }`, "node_overrides.prod-cp-1.address", "192.0.2.1 to network.gateway and prod-cp-1"},
		{`node_overrides = { prod-cp-1 = { address = "192.0.3.1" } }`, "node_overrides.prod-cp-1.address", "an address outside network.cidr"},
		{`node_overrides = { prod-cp-1 = { address = "192.0.2.250/32" } }`, "node_overrides.prod-cp-1.address", "no prefix length"},

		{sdn(`bridge = "vmbr0"`), "network", "Set either network.bridge"},
		{sdn(`addressing = "dhcp"`), "network.addressing", "has no DHCP server"},
		{sdn(`mtu = 1400`), "network.mtu", "It has its own cidr and mtu"},
		{sdn(`api_vip = "10.20.0.1"`), "network.api_vip", "within network.sdn.cidr"},
		{`network = { sdn = { name = "prod", cidr = "10.20.0.0/24" } }`, "network.dns", "Set network.dns to"},
		{sdn("") + "\ntemplate = null\n" + `image = { path = "node.img", prepare = {} }`, "image.prepare.address", "Set image.prepare.address"},
		{sdn("") + "\n" + `hosts = ["pve1", "pve2"]`, "hosts", "does not reach pve2"},

		{network(`api_vip = "192.0.2.10", ` + external(`api_vip = "198.51.100.10"`)), "network.external.api_vip", "has one virtual address"},
		{network(external(`api_vip = "192.0.2.10"`)), "network.external", "within network.external.cidr"},
		{network(external("")), "network.external", "would carry nothing"},
		{network(external(`api_vip = "198.51.100.10"`)) + "\n" + `node_overrides = { prod-cp-1 = { anchor_address = "169.254.64.1" } }`, "node_overrides.prod-cp-1.anchor_address", "outside 169.254.32.0/20"},
		{network(`ingress_pool = ["192.0.2.240"], ` + external(`ingress_pool = ["198.51.100.20"]`)), "network.external.ingress_pool", "pool is on one network"},
		{network(external(`api_vip = "198.51.100.10", ingress_pool = ["198.51.100.8/29"]`)), "network.external.ingress_pool[0]", "virtual address lies inside"},
		{network(`ingress_pool = ["192.0.2.250-192.0.2.240"]`), "network.ingress_pool[0]", "ends before it starts"},
		{network(`ingress_pool = ["192.0.2.250-192.0.3.5"]`), "network.ingress_pool[0]", "reaches outside its network"},
		{network(`ingress_pool = ["192.0.2.60"]`), "network.ingress_pool[0]", "overlaps address block 0"},
		{network(`ingress_pool = ["192.0.2.240"], dhcp_range = "192.0.2.200-192.0.2.250"`), "network.ingress_pool[0]", "DHCP"},

		{`firewall = {}` + "\n" + sdn(external(`api_vip = "198.51.100.10"`)), "firewall.nat_cidrs", "Set firewall.nat_cidrs"},
		{`firewall = {}` + "\n" + `network = { bridge = "vmbr0", api_vip = "192.0.2.10" }`, "firewall.cluster_cidrs", "With DHCP, set network.cidr"},
		{`firewall = { cluster_cidrs = ["198.51.100.0/24"] }`, "firewall.cluster_cidrs", "prod-cp-1 (192.0.2.11), which the other"},

		{talos + `name_prefix = "prod-west"` + "\n" + `join = { name = "prod", distribution = "talos", ccm = true }` + "\n" + network(""), "network.api_vip", "known before any node boots"},
		{joined + `network = { bridge = "vmbr0", cidr = "10.42.7.0/24" }`, "network.cidr", "of the cluster that this call joins"},
		{joined + `network = { bridge = "vmbr0", external = { bridge = "vmbr0", cidr = "10.43.0.0/24", gateway = "10.43.0.1", ingress_pool = ["10.43.0.64/28"] } }`, "network.external.cidr", "of the cluster that this call joins"},
	})
}

func TestWhatAResourceWouldRefuseIsNamedAsTheModulesInput(t *testing.T) {
	t.Parallel()
	expectRefused(t, []slip{
		{`worker_pools = { a = { count = 20, address_block = 1, memory_mib = 8 } }`, "worker_pools.a.memory_mib", "memory_mib = 8192"},
		{pool(`cores = 0`), "worker_pools.a.cores", "between 1 and 1024"},
		{pool(`data_disks = { logs = { size_gib = 0 } }`), "worker_pools.a.data_disks.logs.size_gib", "in GiB"},
		{pool(`taints = ["gpu"]`), "worker_pools.a.taints[0]", "NoSchedule"},
		{pool("") + "\n" + `user_data = "#cloud-config\nruncmd: [unclosed\n"`, "user_data", "line"},
		{pool(`user_data = "#cloud-config\nruncmd: [unclosed\n"`), "worker_pools.a.user_data", "line"},
		{pool("") + "\n" + `kubernetes_version = "1.29.3"`, "kubernetes_version", "too old"},
		{`node_overrides = { prod-cp-1 = { mac_address = "nonsense" } }`, "node_overrides.prod-cp-1.mac_address", "not a MAC address"},
		{network(`api_vip = "192.0.2.10", vlan = 5000`), "network.vlan", "4094"},
		{network(`api_vip = "192.0.2.10", dns = ["dns.example.com"]`), "network.dns[0]", "dns.example.com"},
		{`ssh_keys = ["~/.ssh/id_ed25519.pub"]`, "ssh_keys[0]", "key"},
		{`drain = { timeout = "soon" }`, "drain.timeout", "soon"},
		{`csi = { storages = { fast = { reclaim_policy = "Keep" } } }`, "csi.storages.fast.reclaim_policy", "Retain"},
		{`firewall = { rules = { a = { protocol = "tcp", port = "ssh-ish" } } }`, "firewall.rules.a.port", "ssh-ish"},
	})
}

func TestAllFaultsComeAtOnce(t *testing.T) {
	t.Parallel()
	problems := layOut(t, pool(`taint = [], cores = 0`), network(`api_vip = "192.0.2.1"`), `user_data = "#cloud-config\na: [\n"`).GetAttr("problems").AsString()
	for _, input := range []string{"worker_pools.a.taint: ", "worker_pools.a.cores: ", "network.api_vip: ", "user_data: "} {
		if strings.Count(problems, input) != 1 {
			t.Errorf("want %s once, in:\n%s", input, problems)
		}
	}
}

func TestInputsMadeFromOutputsAreCheckedApart(t *testing.T) {
	t.Parallel()
	summary := layOut(t, `firewall = {}`).GetAttr("summary")
	for result, slips := range map[string][]slip{
		"addon_problems": {
			{`addons = { cilium = {} }`, "addons.cilium", "Put anything else in manifests"},
			{`addons = { cni = { enabled = false } }`, "addons.cni.enabled", `Did you mean "install"?`},
			{`addons = { cni = { content = "a", url = "b" } }`, "addons.cni", "but not both"},
		},
		"manifest_problems": {
			{`manifests = { "addon/cni" = { content = later } }`, `manifests["addon/cni"]`, "the module's own"},
			{`manifests = { a = { contents = later } }`, "manifests.a.contents", `Did you mean "content"?`},
			{`members = [{ addresses = ["192.0.2.61", "198.51.100.61"] }]`, "firewall.cluster_cidrs", "members at 198.51.100.61."},
			{`manifests = { a = { url = "https://example.com/a.yaml" } }` + "\n" + `addons = { cilium = {} }`, "manifests.a", "url and checksum"},
		},
	} {
		for _, s := range slips {
			expectOneFault(t, addonsOf(t, summary, s.edit).GetAttr(result).AsString(), s)
		}
	}
	gate := slip{`gate = { enable = false }`, "gate.enable", `Did you mean "enabled"?`}
	expectOneFault(t, call(t, "input_problems", arguments(t, gate.edit)).AsString(), gate)
}
