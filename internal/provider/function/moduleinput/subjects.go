package moduleinput

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/cluster/layout"
	"terraform-provider-pve/internal/provider/function/hclvalue"
)

// subject is one of the module's resources or data sources, and says which input each attribute comes from.
type subject struct {
	resourceType string
	// name is what the resource's plan calls itself by, to have its errors name those inputs. A pool's nodes share one.
	name string
	// inputs are by attribute. The attribute "" stands for all others.
	inputs map[string]string
	// values are those that are not simply their input's.
	values map[string]tftypes.Value
}

// passing maps attributes to the keys of the same names in an object.
func (s subject) passing(object string, attributes ...string) subject {
	for _, attribute := range attributes {
		s.inputs[attribute] = input.Path(object, attribute)
	}
	return s
}

// module describes the resources that a layout leads to, as modules/cluster wires them.
type module struct {
	ctx context.Context
	in  layout.Inputs
	layout.Layout
}

func subjectsOf(ctx context.Context, in layout.Inputs, whole layout.Layout) (all []subject) {
	if !in.Name.Known() || !in.Distribution.Known() {
		return nil
	}
	m := module{ctx, in, whole}
	add := func(exists bool, describe func() subject) {
		if exists {
			all = append(all, describe())
		}
	}
	add(m.Has.Bootstrap && !m.Has.Join, m.secrets)
	add(m.Has.SDN, m.sdn)
	add(m.Has.Template, func() subject { return m.template("") })
	for _, key := range m.Has.PoolTemplates {
		all = append(all, m.template(key))
	}
	add(m.Has.CCM, func() subject { return m.token("ccm") })
	add(m.Has.CSI, func() subject { return m.token("csi").passing("csi", "storages", "disks_on") })
	add(m.Has.Ceph, m.ceph)
	return append(all, m.nodes()...)
}

func (m module) text(value layout.Text) tftypes.Value { return hclvalue.Encode(m.ctx, value) }

func (m module) secrets() subject {
	return subject{
		"pve_k8s_secrets", "",
		map[string]string{"cluster": "name", "distribution": "distribution", "endpoint": either(m.in.APIEndpoint.Set, "api_endpoint", m.vipInput())},
		map[string]tftypes.Value{"endpoint": m.text(m.APIEndpoint.Or(input.Later[string]()))},
	}.passing("secrets", "token_rotation", "client_certificate_days", "endpoint_moved_from")
}

func (m module) vipInput() string {
	return either(m.Network.External.V.APIVIP.Set, "network.external.api_vip", "network.api_vip")
}

func (m module) sdn() subject {
	return subject{"pve_sdn_network", "network " + m.Network.SDN.V.Name.V, map[string]string{"": "network.sdn"}, nil}.passing("network.sdn",
		"name", "cidr", "controller", "asn", "vrf_tag", "tag", "hosts", "exit_hosts", "primary_exit_host", "mtu", "snat")
}

// template is the cluster's, or that of the pool with the key.
func (m module) template(key string) subject {
	s := subject{"pve_k8s_template", m.Prefix + "-template", map[string]string{
		"": "image", "image": "image", "image_storage": "image.storage", "storage": "storage", "hosts": m.hostsInput(), "bridge": m.bridgeInput(), "vlan": "network.vlan",
	}, map[string]tftypes.Value{}}.passing("", "pool", "vm_id_range")
	if key == "" {
		if m.Has.SDN && m.in.Image.V.Prepare.V.Address.Set {
			s.values["prepare.gateway"] = m.text(m.in.Image.V.Prepare.V.Gateway.Or(m.Gateway))
		}
		return s.passing("image", "disk_gib", "prepare")
	}
	pool, path := m.in.WorkerPools.V[key], input.Path("worker_pools", key)
	s.name, s.inputs[""] = m.Prefix+"-"+key+"-template", path+".image"
	return s.passing(path, setOf(map[string]bool{"image": true, "storage": pool.Storage.Set, "hosts": pool.Hosts.Set})...)
}

func (m module) hostsInput() string {
	return either(!m.in.Hosts.Set && m.Hosts.Set, "network.sdn.hosts", "hosts")
}

func (m module) bridgeInput() string { return either(m.Has.SDN, "network.sdn.name", "network.bridge") }

func (m module) token(addon string) subject {
	return subject{"pve_" + addon + "_token", addon + " " + m.Prefix, map[string]string{"": addon, "pool": "pool"}, nil}.
		passing(addon, "url", "ca_certificate", "insecure", "rotation", "rotation_grace", "token_in_use")
}

func (m module) ceph() subject {
	name := m.in.Ceph.V.Name.Or(input.Of("k8s-" + m.Prefix))
	return subject{"pve_ceph_client", "ceph " + name.V, map[string]string{"": "ceph"}, map[string]tftypes.Value{"name": m.text(name)}}.
		passing("ceph", "name", "pool", "namespace", "storage_class")
}

func either(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

// setOf returns the keys that are set.
func setOf(keys map[string]bool) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(keys)), func(key string) bool { return !keys[key] })
}
