package moduleinput_test

import "testing"

func subnet(cidr, attributes string) string {
	return `network = { bridge = "vmbr0", addressing = "static", cidr = "` + cidr + `", ` + attributes + " }\ncontrol_plane = { count = 3 }"
}

const dhcp = `network = { bridge = "vmbr0", api_vip = "192.0.2.10" }` + "\n"

func TestASmallSubnetNeedsNoOverrides(t *testing.T) {
	t.Parallel()
	expectLayout(t, layOut(t, subnet("192.0.2.32/27", `gateway = "192.0.2.62", api_vip = "192.0.2.42", ingress_pool = ["192.0.2.58-192.0.2.61"]`),
		`worker_pools = { a = { count = 5, address_block = 1 }, b = { count = 2, address_block = 2 } }`), results{
		"addresses/prod-cp-3": `"192.0.2.45"`, "addresses/prod-a-1": `"192.0.2.48"`, "nodes/prod-b-2/networks/0/address": `"192.0.2.54/27"`,
	})
	expectLayout(t, layOut(t, subnet("192.0.2.0/28", `gateway = "192.0.2.1", api_vip = "192.0.2.10"`), `worker_pools = { a = { count = 7, address_block = 1 } }`), results{
		"addresses/prod-cp-3": `"192.0.2.13"`, "addresses/prod-a-7": `"192.0.2.9"`,
	})
	expectLayout(t, layOut(t, subnet("192.0.2.8/29", `gateway = "192.0.2.9", api_vip = "192.0.2.10"`),
		`control_plane = { count = 1, first_address = "192.0.2.11" }`, `worker_pools = { a = { count = 3, first_address = "192.0.2.12" } }`), results{
		"addresses": `{"prod-a-1":"192.0.2.12","prod-a-2":"192.0.2.13","prod-a-3":"192.0.2.14","prod-cp-1":"192.0.2.11"}`,
	})
}

func TestAPoolWithAFirstAddressMayOutgrowABlock(t *testing.T) {
	t.Parallel()
	expectLayout(t, layOut(t, `worker_pools = { a = { count = 100, first_address = "192.0.2.150" } }`), results{"addresses/prod-a-100": `"192.0.2.249"`})
}

func TestAddressesThatDoNotFitAreRefused(t *testing.T) {
	t.Parallel()
	small := subnet("192.0.2.0/27", `gateway = "192.0.2.1", api_vip = "192.0.2.10"`) + "\n"
	first := func(attributes string) string { return `worker_pools = { a = { count = 3, ` + attributes + ` } }` }
	expectRefused(t, []slip{
		{small + `worker_pools = { a = { count = 6, address_block = 1 }, b = { count = 1, address_block = 2 } }`, "worker_pools.b.address_block", "192.0.2.21 to prod-a-6 and prod-b-1"},
		{small + first(`address_block = 4`), "worker_pools.a.address_block", "only the blocks 0 to 3"},
		{small + first(`first_address = "192.0.2.29"`), "worker_pools.a.first_address", "no room"},
		{first(`first_address = "192.0.2.9"`), "worker_pools.a.first_address", "192.0.2.10 to network.api_vip and prod-a-2"},
		{first(`first_address = "198.51.100.9"`), "worker_pools.a.first_address", "outside network.cidr"},
		{first(`first_address = "192.0.2.90/24"`), "worker_pools.a.first_address", "no prefix length"},
		{first(`first_address = "192.0.2.90", address_block = 1`), "worker_pools.a.first_address", "not both"},
		{dhcp + first(`first_address = "192.0.2.90"`), "worker_pools.a.first_address", `"static"`},
	})
}

func TestExtraNetworksFollowTheOthersAndRouteNothing(t *testing.T) {
	t.Parallel()
	ceph := `{ bridge = "vmbr2", vlan = 40, mtu = 9000, cidr = "203.0.113.0/24" }`
	expectLayout(t, layOut(t, network(external(`api_vip = "198.51.100.10"`)), `extra_networks = [`+ceph+`]`, `node_overrides = { prod-a-2 = { address = "192.0.2.200" } }`, `worker_pools = {
		a = { count = 2, address_block = 1 }
		b = { count = 1, first_address = "192.0.2.130", extra_networks = [{ bridge = "vmbr3" }, `+ceph+`] }
		c = { count = 2, address_block = 3, extra_networks = [{ bridge = "vmbr2", cidr = "203.0.113.0/28", first_address = "203.0.113.5" }] }
	}`), results{
		"nodes/prod-cp-1/networks/1/bridge": `"vmbr1"`, "nodes/prod-cp-1/networks/2/address": `"203.0.113.11/24"`,
		"nodes/prod-a-2/networks/2":         `{"address":"203.0.113.62/24","bridge":"vmbr2","default_route":false,"gateway":null,"ipv6_address":null,"ipv6_gateway":null,"mac_address":null,"mtu":9000,"vlan":40}`,
		"nodes/prod-b-1/networks/2/address": `"dhcp"`, "nodes/prod-b-1/networks/2/default_route": "false", "nodes/prod-b-1/networks/3/address": `"203.0.113.130/24"`,
		"nodes/prod-c-2/networks/2/address": `"203.0.113.6/28"`,
	})
	expectLayout(t, layOut(t, talos, pool(`extra_networks = [`+ceph+`]`)), results{
		"nodes/prod-a-1/networks/1/address": `"none"`, "nodes/prod-a-1/talos_links/1": `{"address":"203.0.113.61/24","gateway":null,"mtu":9000,"vip":null}`,
	})
	expectLayout(t, layOut(t, pool(`extra_networks = [{ bridge = later, cidr = later }]`)), results{"nodes/prod-a-1/networks/1/address": "later"})
}

func TestAnExtraNetworkThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	extra := func(attributes string) string { return `extra_networks = [{ bridge = "vmbr1", ` + attributes + ` }]` }
	const ceph = `cidr = "203.0.113.0/24"`
	expectRefused(t, []slip{
		{pool(extra(`mtu = 90000`)), "worker_pools.a.extra_networks[0].mtu", "90000"},
		{pool("") + "\n" + extra(`vlan = 5000`), "extra_networks[0].vlan", "4094"},
		{pool(extra(`gateway = "203.0.113.1"`)), "worker_pools.a.extra_networks[0].gateway", "no such key"},
		{pool(`extra_networks = { bridge = "vmbr1" }`), "worker_pools.a.extra_networks", "Write a list"},
		{pool(extra(`cidr = "203.0.113.7/24"`)), "worker_pools.a.extra_networks[0].cidr", "write 203.0.113.0/24"},
		{pool("") + "\n" + extra(`cidr = "10.100.0.0/24"`), "extra_networks[0].cidr", "network.service_cidr"},
		{pool(extra(`cidr = "192.0.2.0/25"`)), "worker_pools.a.extra_networks[0].cidr", "network.cidr"},
		{pool(extra(`cidr = "203.0.113.0/29"`)), "worker_pools.a.extra_networks[0].cidr", "first_address"},
		{pool(extra(`first_address = "203.0.113.7"`)), "worker_pools.a.extra_networks[0].first_address", "needs the network's cidr"},
		{pool("") + "\n" + extra(ceph+`, first_address = "203.0.113.7"`), "extra_networks[0]", "203.0.113.7/24 to prod-cp-1 and prod-a-1"},
		{dhcp + `worker_pools = { a = { count = 1, ` + extra(ceph) + ` } }`, "worker_pools.a.address_block", "need numbers"},
		{talos + pool(extra("")), "worker_pools.a.extra_networks[0]", "default route"},
	})
}

func TestAPoolAddsToTheTagsAndOverridesTheFlags(t *testing.T) {
	t.Parallel()
	expectLayout(t, layOut(t, `tags = ["k8s"]`, `protection = true`, `node_overrides = { prod-a-1 = { protection = false } }`, pool(`tags = ["gpu"], start_on_boot = false`)), results{
		"nodes/prod-cp-1/tags": `["k8s"]`, "nodes/prod-cp-1/protection": "true", "nodes/prod-cp-1/start_on_boot": "null",
		"nodes/prod-a-1/tags": `["gpu","k8s"]`, "nodes/prod-a-1/protection": "false", "nodes/prod-a-1/start_on_boot": "false",
	})
	expectLayout(t, layOut(t, pool(`tags = []`)), results{"nodes/prod-cp-1/tags": "null", "nodes/prod-a-1/tags": "[]"})
}
