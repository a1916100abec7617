package moduleinput_test

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/expect"
)

const link6 = `cidr = "2001:db8:0:7::/64", gateway = "2001:db8:0:7::1"`

func dualStack(attributes string) string {
	return network(`api_vip = "192.0.2.10", ipv6 = { `+attributes+` }`) + "\n"
}

func TestADualStackNodeHasAnIPv6AddressThatDependsOnNoOtherNode(t *testing.T) {
	t.Parallel()
	expectLayout(t, layOut(t, dualStack(link6+`, pod_cidr = "FD00:42:0::/56"`), pool(""), `node_overrides = { prod-a-1 = { address = "192.0.2.200" } }`, `firewall = {}`), results{
		"nodes/prod-cp-1/networks/0/ipv6_address": `"2001:db8:0:7::11/64"`, "nodes/prod-a-1/networks/0/ipv6_address": `"2001:db8:0:7::200/64"`,
		"nodes/prod-a-1/networks/0/ipv6_gateway": `"2001:db8:0:7::1"`, "pools/a/first_boot/ipv6": `{"pod_cidr":"fd00:42::/56","service_cidr":"fd00:10:96::/112"}`,
		"pools/a/firewall/cluster_cidrs": `["10.244.0.0/16","192.0.2.0/24","192.0.2.10","2001:db8:0:7::/64","fd00:42::/56"]`,
	})
	expectLayout(t, layOut(t, dualStack("")), results{"nodes/prod-cp-1/networks/0/ipv6_address": `"auto"`})
	expectLayout(t, layOut(t, dualStack(`cidr = later, gateway = later`)), results{"nodes/prod-cp-1/networks/0/ipv6_address": "later"})
	expectLayout(t, layOut(t, k3s, `network = { bridge = "vmbr0", api_vip = "192.0.2.10", ipv6 = { cidr = "2001:db8:0:7::/64", gateway = "fe80::1" } }`), results{
		"nodes/prod-cp-1/networks/0/address": `"dhcp"`, "nodes/prod-cp-1/networks/0/ipv6_address": `"2001:db8:0:7:0:1cd5:7616:d526/64"`,
	})
	expectLayout(t, layOut(t), results{"nodes/prod-cp-1/networks/0/ipv6_address": "null", "pools//first_boot/ipv6": "null"})
}

func TestDualStackThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	joinedDualStack := strings.Replace(joined, `ccm = true`, `ccm = true, ipv6 = { pod_cidr = "fd00:42::/56", service_cidr = "fd00:43::/112" }`, 1)
	expectLayout(t, layOut(t, joinedDualStack, network(`ipv6 = {}`)), results{"pools//first_boot/ipv6/pod_cidr": `"fd00:42::/56"`})
	expectRefused(t, []slip{
		{dualStack(`cidr = "192.0.2.0/24"`), "network.ipv6.cidr", "IPv6 network"},
		{dualStack(`cidr = "fe80::/64"`), "network.ipv6.cidr", "global or unique local"},
		{dualStack(`cidr = "2001:db8::/112"`), "network.ipv6.cidr", "/80 or larger"},
		{dualStack(`cidr = "2001:db8::5/64"`), "network.ipv6.cidr", "write 2001:db8::/64"},
		{dualStack(`cidr = "fd00:10:244:1::/64"`), "network.ipv6.cidr", "overlaps the pods' range"},
		{dualStack(`gateway = "fe80::1"`), "network.ipv6.gateway", "Set cidr too"},
		{dualStack(`cidr = "2001:db8::/64", gateway = "2001:db8:1::1"`), "network.ipv6.gateway", "within network.ipv6.cidr"},
		{dualStack(`cidr = "2001:db8::/64", gateway = "2001:db8::1/64"`), "network.ipv6.gateway", "without a prefix length"},
		{dualStack(`cidr = "2001:db8::/64", gateway = "2001:db8::11"`), "network.ipv6.gateway", "prod-cp-1 would get the same"},
		{dualStack(`service_cidr = "fd00:43::/64"`), "network.ipv6.service_cidr", "/108"},
		{dualStack(`pod_cidr = "fd00:1::/64"`) + pool(""), "network.ipv6.pod_cidr", "room for 1 of the 2 nodes"},
		{dualStack("") + `firewall = {}`, "firewall.cluster_cidrs", "IPv6 addresses too"},
		{dualStack(link6) + `firewall = { cluster_cidrs = ["192.0.2.0/24", "2001:db8:1::/64"] }`, "firewall.cluster_cidrs", "prod-cp-1 (2001:db8:0:7::11)"},
		{sdn(`ipv6 = {}`), "network.ipv6", "IPv4 alone"},
		{talos + dualStack(""), "network.ipv6", "not set this up for Talos"},
		{custom + dualStack(`pod_cidr = "fd00:42::/56"`) + `user_data = "#!/bin/sh"`, "network.ipv6.pod_cidr", "no effect"},
		{joined + network(`ipv6 = {}`), "network.ipv6", "IPv4 alone"},
		{joinedDualStack + network(""), "network.ipv6", "is dual stack"},
	})
}

func TestTheNodesNetworksBypassTheProxy(t *testing.T) {
	t.Parallel()
	expectLayout(t, layOut(t, dualStack(link6), `proxy = { https = "http://proxy.example.com:3128", no_proxy = [".example.com"] }`), results{
		"no_proxy": `[".example.com","192.0.2.0/24","2001:db8:0:7::/64"]`,
	})
}

func TestAnIPSetMayStandForTheNodesAddresses(t *testing.T) {
	t.Parallel()
	expectLayout(t, layOut(t, `firewall = { cluster_cidrs = ["+dc/nodes"], presets = { kubernetes_api = ["+dc/management"] } }`), results{"node_cidrs": `["+dc/nodes"]`})
}

func TestFaultsOfProxiesRegistriesAndIssuersNameTheInputAndNoSecret(t *testing.T) {
	t.Parallel()
	slips := []slip{
		{`proxy = "http://user:hunter2@proxy.example.com"`, "proxy", "Write an object"},
		{`proxy = { https = "ftp://user:hunter2@proxy.example.com" }`, "proxy.https", "http"},
		{pool("") + "\n" + `registries = { "docker.io" = { mirror = ["https://mirror.example.com"] } }`, `registries["docker.io"].mirror`, `"mirrors"`},
		{pool("") + "\n" + `registries = { "docker.io" = { password = "hunter2" } }`, `registries["docker.io"].username`, "beside password"},
		{`oidc = { issuer_url = "http://id.example.com", client_id = "k8s" }`, "oidc.issuer_url", "https"},
		{`oidc = { issuer_url = "https://id.example.com" }`, "oidc.client_id", "required"},
		{talos + `proxy = { https = "http://user:hunter2@proxy.example.com" }`, "proxy", "not set this up for Talos"},
		{pool(`image = { url = "https://example.com/a.img", firmware = "ovmf" }`), "worker_pools.a.image.firmware", "uefi"},
		{pool(`pci_mappings = [{ name = "gpu", mdev = "nvidia-63" }]`), "worker_pools.a.pci_mappings[0]", `as in "gpu,mdev=nvidia-63"`},
		{pool(`data_disks = { logs = { size_gib = 1, mount_path = "logs" } }`), "worker_pools.a.data_disks.logs.mount_path", "/"},
	}
	expectRefused(t, slips)
	for _, s := range slips {
		if problems := problemsOf(t, s.edit); strings.Contains(problems, "hunter2") {
			t.Errorf("%s\nshows the password: %s", s.edit, problems)
		}
	}
}

func TestDataThatSeveralNodesShareMayHoldNoIdentity(t *testing.T) {
	t.Parallel()
	const machineID = `user_data = "#cloud-config\nwrite_files: [{path: /etc/machine-id, content: 0123456789abcdef0123456789abcdef}]"`
	shared := func(edits ...string) string { return layOut(t, edits...).GetAttr("shared_identities").AsString() }
	expect.Contains(t, "the cluster's", shared(machineID, pool("")), "user_data: 2 nodes would get the same")
	expect.Equal(t, "that of a pool of one", shared(pool(machineID)), "")
	expect.Equal(t, "a host name, which each node overrides", shared(pool(""), `user_data = "#cloud-config\nhostname: leftover"`), "")
}

func TestAnEmptySearchListIsNotAnUnsetOne(t *testing.T) {
	t.Parallel()
	for _, distribution := range []string{k3s, talos} {
		expectLayout(t, layOut(t, distribution, network(`api_vip = "192.0.2.10", dns_search = []`)), results{"pools//dns": `{"search":[],"servers":null}`})
		expectLayout(t, layOut(t, distribution), results{"pools//dns": "null"})
	}
}

func TestControlPlanesCanDoWithoutTheTemplatesDevices(t *testing.T) {
	t.Parallel()
	expectLayout(t, layOut(t, `control_plane = { count = 1, pci_mappings = [], usb_mappings = [] }`), results{"nodes/prod-cp-1/pci_mappings": "[]", "nodes/prod-cp-1/usb_mappings": "[]"})
}
