package moduleinput

import (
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
func (m module) nodes() (all []subject) {
	var overridden []subject
	described := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(m.Nodes)) {
		node := m.Nodes[name]
		if !described[node.Pool] {
			described[node.Pool] = true
			all = append(all, m.firstBoot(name, node), m.vm(name[:strings.LastIndex(name, "-")]+"-*", node))
		}
		if own, found := m.in.NodeOverrides.V[name]; found {
			overridden = append(overridden, m.overriddenVM(name, node, own))
		}
	}
	return append(all, overridden...)
}

func (m module) poolOf(node layout.Node) (pool layout.WorkerPool, path string) {
	if node.Pool == "" {
		return layout.WorkerPool{PoolSettings: m.in.ControlPlane.V.PoolSettings}, "control_plane"
	}
	return m.in.WorkerPools.V[node.Pool], input.Path("worker_pools", node.Pool)
}

func (m module) versionInput(node layout.Node) string {
	pool, path := m.poolOf(node)
	return either(pool.KubernetesVersion.Set, path+".kubernetes_version", "kubernetes_version")
}

func (m module) userDataOf(node layout.Node) (userData layout.Text, from string) {
	pool, path := m.poolOf(node)
	return pool.UserData.Or(m.in.UserData), either(pool.UserData.Set, path+".user_data", "user_data")
}

func (m module) vm(name string, node layout.Node) subject {
	pool, path := m.poolOf(node)
	s := subject{"pve_k8s_node_vm", name, map[string]string{
		"": path, "cluster": "name", "storage": "storage", "hosts": m.hostsInput(),
		"template":           either(pool.Image.Set, path+".image", either(pool.Template.Set, path+".template", either(m.Has.Template, "image", "template"))),
		"networks[0].bridge": m.bridgeInput(), "networks[0].vlan": "network.vlan", "networks[0].mtu": "network.mtu",
		"dns.servers": "network.dns", "dns.search": "network.dns_search", "cloud_init.username": "username", "cloud_init.ssh_keys": "ssh_keys",
	}, map[string]tftypes.Value{"role": m.text(input.Of(node.Role))}}.passing("", "pool", "vm_id_range", "memory_overcommit_percent", "rollout", "drain", "timeouts", "kubernetes", "etcd", "firewall").
		passing(path, "cores", "memory_mib", "disk_gib", "cpu_type", "data_disks", "pci_mappings").
		passing(path, setOf(map[string]bool{"storage": pool.Storage.Set, "hosts": pool.Hosts.Set})...)
	if firewall, found := m.Firewalls[node.Role]; found {
		s.values["firewall"] = hclvalue.Encode(m.ctx, firewall)
	}
	if m.Has.External {
		s.inputs["networks[1].bridge"], s.inputs["networks[1].vlan"] = "network.external.bridge", "network.external.vlan"
		s.values["networks[1].address"] = m.text(input.Of("none"))
	}
	if m.Has.Bootstrap {
		s.inputs["bootstrap.distribution"], s.inputs["bootstrap.kubernetes_version"] = "distribution", m.versionInput(node)
		// The bootstrap adds no cloud-config, so the user's own decides whether the login takes effect.
		own, from := m.userDataOf(node)
		s.values["cloud_init.user_data"] = later
		if text, _ := cloudinit.Normalize(own.V); text != nil {
			s.values["cloud_init.user_data"], s.inputs["cloud_init.user_data"] = m.text(own), from
		}
	}
	// The module adds its own credentials to a tunnel.
	if access := m.in.Kubernetes.V; m.in.Kubernetes.Set && !access.Kubeconfig.Set && !access.ConfigPath.Set {
		s.values["kubernetes.kubeconfig"] = later
	}
	if etcd := m.in.Etcd.V; m.in.Etcd.Set && !etcd.External.V && !etcd.ClientKey.Set {
		s.values["etcd.ca_certificate"], s.values["etcd.client_certificate"], s.values["etcd.client_key"] = later, later, later
	}
	if node.Pool != "" {
		delete(s.inputs, "etcd")
		maps.DeleteFunc(s.values, func(attribute string, _ tftypes.Value) bool { return strings.HasPrefix(attribute, "etcd.") })
	}
	return s
}

func (m module) overriddenVM(name string, node layout.Node, own layout.NodeOverride) subject {
	path := input.Path("node_overrides", name)
	s := m.vm(name, node).passing(path, setOf(map[string]bool{
		"cores": own.Cores.Set, "memory_mib": own.MemoryMiB.Set, "disk_gib": own.DiskGiB.Set, "storage": own.Storage.Set, "hosts": own.Hosts.Set, "vm_id": true,
	})...)
	s.inputs["networks[0].mac_address"] = path + ".mac_address"
	if own.VMID.Set {
		delete(s.inputs, "vm_id_range")
	}
	return s
}

func (m module) firstBoot(name string, node layout.Node) subject {
	pool, path := m.poolOf(node)
	s := subject{"pve_k8s_bootstrap", "", map[string]string{"": path, "external": "network.external"}, map[string]tftypes.Value{}}.
		passing(path, "labels", "taints").passing("network", "ntp")
	if m.Has.Bootstrap || m.Has.Talos {
		s.passing("network", "pod_cidr", "service_cidr")
		s.values["pod_cidr"], s.values["service_cidr"] = m.text(m.Network.PodCIDR), m.text(m.Network.ServiceCIDR)
		s.values["external_cloud_provider"] = hclvalue.Encode(m.ctx, m.Has.CCM)
	}
	if m.Has.Talos {
		s.resourceType, s.values["hostname"] = "pve_talos_config", m.text(input.Of(name))
		s.inputs["dns.servers"], s.inputs["dns.search"] = "network.dns", "network.dns_search"
		s.values["networks"] = later
		// A new cluster's base is unknown, but not its role, on which the labels and taints that Talos takes depend.
		s.values["base"] = m.text(input.Of("machine: {type: " + either(node.Pool == "", "controlplane", "worker") + "}"))
		return s
	}
	s.passing("", "distribution", "vendor_data", "image_repository", "package_repository").passing(path, slices.Collect(maps.Keys(pool.Configs()))...)
	_, s.inputs["user_data"] = m.userDataOf(node)
	s.values["role"] = m.text(input.Of(node.Role))
	if m.Has.Bootstrap {
		s.inputs["kubernetes_version"], s.values["secrets"] = m.versionInput(node), later
	}
	if node.Pool == "" {
		s.passing("", "kube_vip_image")
		if m.Has.Bootstrap {
			s.passing("network", "api_vip").passing(path, "schedulable")
		}
	}
	return s
}
