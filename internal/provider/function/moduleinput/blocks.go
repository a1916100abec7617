package moduleinput

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/cluster/layout"
	"terraform-provider-pve/internal/provider/function/hclvalue"
)

// block is one of the module's resources or data sources, and says which input each attribute comes from.
type block struct {
	resourceType string
	// name is what the resource's plan calls itself by, to have its errors name those inputs. A pool's nodes share one.
	name string
	// inputs are by attribute. The attribute "" stands for all others.
	inputs map[string]string
	// values are those that are not simply their input's.
	values map[string]tftypes.Value
}

// from takes attributes from the keys of the same names in an input.
func (b block) from(object string, attributes ...string) block {
	for _, attribute := range attributes {
		b.inputs[attribute] = input.Path(object, attribute)
	}
	return b
}

// keysOf lists the keys of an input.
func keysOf[T any]() (keys []string) {
	for _, f := range hclvalue.Fields(reflect.TypeFor[T]()) {
		keys = append(keys, f.Key)
	}
	return keys
}

// module describes the resources that a layout leads to, as modules/cluster wires them.
type module struct {
	ctx context.Context
	in  layout.Inputs
	// given is in, as Terraform's value.
	given tftypes.Value
	layout.Layout
}

func (m module) blocks() (all []block) {
	if !m.in.Name.Known() || !m.in.Distribution.Known() {
		return nil
	}
	add := func(exists bool, b block) {
		if exists {
			all = append(all, b)
		}
	}
	add(m.Has.Secrets, m.secrets())
	add(m.Has.SDN, m.sdn())
	// A pool's own tags hide the cluster's from the check of its VM.
	add(m.in.Tags.Set, block{resourceType: "pve_k8s_node_vm", inputs: map[string]string{"tags": "tags"}})
	for _, key := range slices.Sorted(maps.Keys(m.Templates)) {
		all = append(all, m.template(key))
	}
	add(m.Has.CCM, m.token("ccm"))
	add(m.Has.CSI, m.token("csi").from("csi", "storages", "disks_on"))
	add(m.Has.Ceph, m.ceph())
	return append(all, m.nodes()...)
}

func (m module) text(value layout.Text) tftypes.Value { return hclvalue.Encode(m.ctx, value) }

// firstSet returns the first of the inputs that is set, or else the last.
func (m module) firstSet(paths ...string) string {
	for _, path := range paths {
		if !valueAt(m.given, path).IsNull() {
			return path
		}
	}
	return paths[len(paths)-1]
}

func (m module) hostsInput() string { return m.firstSet("hosts", "network.sdn.hosts", "hosts") }

func (m module) bridgeInput() string { return m.firstSet("network.sdn.name", "network.bridge") }

func (m module) secrets() block {
	return block{
		resourceType: "pve_k8s_secrets",
		inputs:       map[string]string{"cluster": "name", "distribution": "distribution", "endpoint": m.firstSet("api_endpoint", "network.external.api_vip", "network.api_vip")},
		values:       map[string]tftypes.Value{"endpoint": m.text(m.APIEndpoint.Or(input.Later[string]()))},
	}.from("secrets", keysOf[layout.Secrets]()...)
}

func (m module) sdn() block {
	return block{"pve_sdn_network", "network " + m.Network.SDN.V.Name.V, map[string]string{"": "network.sdn"}, nil}.from("network.sdn", keysOf[layout.SDN]()...)
}

// template is the cluster's, or that of the pool with the key.
func (m module) template(key string) block {
	b := block{"pve_k8s_template", m.Templates[key].Name, map[string]string{
		"": "image", "image": "image", "image_storage": "image.storage", "storage": "storage", "hosts": m.hostsInput(), "bridge": m.bridgeInput(), "vlan": "network.vlan",
	}, map[string]tftypes.Value{}}.from("", "pool", "vm_id_range")
	if key == "" {
		if m.in.Image.V.Prepare.V.Address.Set {
			b.values["prepare.gateway"] = m.text(m.Templates[key].Gateway)
		}
		return b.from("image", "disk_gib", "prepare").from("image", keysOf[layout.Platform]()...)
	}
	pool := poolPath(key)
	b.inputs[""], b.inputs["storage"], b.inputs["hosts"] = pool+".image", m.firstSet(pool+".storage", "storage"), m.firstSet(pool+".hosts", m.hostsInput())
	return b.from(pool, "image").from(pool+".image", keysOf[layout.Platform]()...)
}

func (m module) token(addon string) block {
	return block{"pve_" + addon + "_token", addon + " " + m.Prefix, map[string]string{"": addon, "pool": "pool"}, nil}.from(addon, keysOf[layout.TokenSettings]()...)
}

func (m module) ceph() block {
	name := m.Tokens.CephClient
	return block{"pve_ceph_client", "ceph " + name.V, map[string]string{"": "ceph"}, map[string]tftypes.Value{"name": m.text(name)}}.from("ceph", keysOf[layout.Ceph]()...)
}
