package moduleinput

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/cluster/layout"
	"terraform-provider-pve/internal/provider/function/hclvalue"
)

// nodes describes each pool's first boot and one of its VMs, and each VM with overrides.
func (m module) nodes() (all []block) {
	var overridden []block
	described := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(m.Nodes)) {
		node := m.Nodes[name]
		if !described[node.Pool] {
			described[node.Pool] = true
			all = append(all, m.firstBoot(name, node), m.vm(name[:strings.LastIndex(name, "-")]+"-*", node))
		}
		if _, found := m.in.NodeOverrides.V[name]; found {
			overridden = append(overridden, m.overriddenVM(name, node))
		}
	}
	return append(all, overridden...)
}

func poolPath(key string) string {
	if key == "" {
		return "control_plane"
	}
	return input.Path("worker_pools", key)
}

// poolOrCluster is the input that gives a node a setting which its pool or the whole cluster may have.
func (m module) poolOrCluster(node layout.Node, key string) string {
	return m.firstSet(poolPath(node.Pool)+"."+key, key)
}

func (m module) vm(name string, node layout.Node) block {
	pool := poolPath(node.Pool)
	b := block{"pve_k8s_node_vm", name, map[string]string{
		"": pool, "cluster": "name", "template": m.firstSet(pool+".image", pool+".template", "image", "template"),
		"networks[0].bridge": m.bridgeInput(), "networks[0].vlan": "network.vlan", "networks[0].mtu": "network.mtu",
		"dns.servers": "network.dns", "dns.search": "network.dns_search", "cloud_init.username": "username", "cloud_init.ssh_keys": "ssh_keys",
	}, map[string]tftypes.Value{"role": m.text(input.Of(node.Role)), "firewall": hclvalue.Encode(m.ctx, m.Pools[node.Pool].Firewall)}}.
		from("", "pool", "vm_id_range", "memory_overcommit_percent", "rollout", "drain", "timeouts", "kubernetes", "firewall").
		from(pool, keysOf[layout.VM]()...)
	b.inputs["storage"], b.inputs["hosts"] = m.poolOrCluster(node, "storage"), m.firstSet(pool+".hosts", m.hostsInput())
	if m.Has.External {
		b.inputs["networks[1].bridge"], b.inputs["networks[1].vlan"] = "network.external.bridge", "network.external.vlan"
		b.values["networks[1].address"] = m.text(input.Of("none"))
	}
	m.nameAddresses(b, pool)
	m.addExtraNICs(b, node)
	for _, key := range []string{"tags", "protection", "start_on_boot"} {
		b.inputs[key] = m.poolOrCluster(node, key)
	}
	if m.Has.Bootstrap {
		b.inputs["bootstrap.distribution"], b.inputs["bootstrap.kubernetes_version"] = "distribution", m.poolOrCluster(node, "kubernetes_version")
		b.inputs["labels"], b.values["labels"] = pool+".labels", hclvalue.Encode(m.ctx, m.Pools[node.Pool].Metadata.Labels)
		m.addUserData(b, m.poolOrCluster(node, "user_data"))
	}
	// The module adds its own credentials to a tunnel.
	if m.in.Kubernetes.Set && !m.Access.OwnKubeconfig.V {
		b.values["kubernetes.kubeconfig"] = unknown
	}
	if node.Pool == "" {
		b.from("", "etcd")
		if m.in.Etcd.Set && !m.Access.OwnEtcd.V {
			b.values["etcd.ca_certificate"], b.values["etcd.client_certificate"], b.values["etcd.client_key"] = unknown, unknown, unknown
		}
	}
	return b
}

// nameAddresses only names the inputs of the first NIC's addresses, since the layout has checked those.
func (m module) nameAddresses(vm block, pool string) {
	for field, from := range map[string]string{
		"address":      m.firstSet(pool+".first_address", pool+".address_block", "network.cidr", "network"),
		"gateway":      m.firstSet("network.gateway", "network"),
		"ipv6_address": "network.ipv6.cidr", "ipv6_gateway": "network.ipv6.gateway",
	} {
		vm.inputs["networks[0]."+field], vm.values["networks[0]."+field] = from, unset
	}
}

// addExtraNICs gives a VM the NICs that follow those of network.
func (m module) addExtraNICs(vm block, node layout.Node) {
	first := 1
	if m.Has.External {
		first++
	}
	for i, nic := range node.Networks[first:] {
		at, from := fmt.Sprintf("networks[%d]", first+i), fmt.Sprintf("%s[%d]", m.poolOrCluster(node, "extra_networks"), i)
		vm.inputs[at], vm.inputs[at+".address"] = from, from
		for key, value := range hclvalue.Members(hclvalue.Encode(m.ctx, nic)) {
			vm.values[at+"."+key] = value
		}
	}
}

// addUserData gives a VM the user's own. The bootstrap adds no cloud-config, so that decides whether the login takes effect.
func (m module) addUserData(vm block, from string) {
	userData, _ := hclvalue.Decode[layout.Text](valueAt(m.given, from))
	if text, _ := cloudinit.Normalize(userData.V); text != nil {
		vm.inputs["cloud_init.user_data"] = from
	} else {
		vm.values["cloud_init.user_data"] = unknown
	}
}

func (m module) overriddenVM(name string, node layout.Node) block {
	path := input.Path("node_overrides", name)
	b := m.vm(name, node).from(path, "vm_id")
	for _, key := range keysOf[layout.NodeVM]() {
		b.inputs[key] = m.firstSet(path+"."+key, b.inputs[key])
	}
	b.inputs["networks[0].address"] = m.firstSet(path+".address", b.inputs["networks[0].address"])
	b.inputs["networks[0].mac_address"] = path + ".mac_address"
	if node.VMID.Set {
		delete(b.inputs, "vm_id_range")
	}
	return b
}

func (m module) firstBoot(name string, node layout.Node) block {
	pool := poolPath(node.Pool)
	b := block{"pve_k8s_bootstrap", "", map[string]string{"": pool}, hclvalue.Members(hclvalue.Encode(m.ctx, m.Pools[node.Pool].FirstBoot))}.
		from(pool, "labels", "taints").from("network", "ntp", "external", "pod_cidr", "service_cidr")
	if m.Has.Talos {
		b.resourceType, b.values["hostname"], b.values["networks"] = "pve_talos_config", m.text(input.Of(name)), unknown
		b.inputs["dns.servers"], b.inputs["dns.search"] = "network.dns", "network.dns_search"
		// A new cluster's base is unknown, but not its role, on which the labels and taints that Talos takes depend.
		b.values["base"] = m.text(input.Of("machine: {type: " + strings.ReplaceAll(node.Role, "-", "") + "}"))
		return b
	}
	b.from("", "distribution", "vendor_data", "image_repository", "package_repository", "kube_vip_image").from("network", "api_vip", "ipv6").
		from("", "proxy", "registries").
		from(pool, "schedulable").from(pool, slices.Collect(maps.Keys(layout.PoolSettings{}.Configs()))...)
	b.inputs["user_data"], b.inputs["kubernetes_version"] = m.poolOrCluster(node, "user_data"), m.poolOrCluster(node, "kubernetes_version")
	if node.Pool == "" {
		b.from("", "oidc")
	}
	if m.Has.Bootstrap {
		b.values["secrets"] = unknown
	}
	return b
}
