package talosconfig

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/distro/talos"
	"terraform-provider-pve/internal/provider/data/externalattr"
)

const description = "One Talos node's patches, and its machine configuration with them applied. It dials nothing. " +
	"Talos takes a configuration for each node, where `pve_k8s_bootstrap` renders one text for a whole pool.\n\n" +
	"Give `machine_configuration` to the VM as `cloud_init.user_data`, with a fixed `revision`, and `patches` to the Talos provider's " +
	"`talos_machine_configuration_apply`. Changing an input then changes the running node, and rebuilds nothing. " +
	"An input that is unset leaves the base as it is. See the [Talos guide](../guides/talos.md)."

func text(description string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description}
}

func texts(description string) schema.ListAttribute {
	return schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description}
}

func objects(description string, attributes map[string]schema.Attribute) schema.ListNestedAttribute {
	return schema.ListNestedAttribute{Optional: true, MarkdownDescription: description, NestedObject: schema.NestedAttributeObject{Attributes: attributes}}
}

func (source) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{MarkdownDescription: description, Attributes: map[string]schema.Attribute{
		"base": schema.StringAttribute{
			Required: true, Sensitive: true,
			MarkdownDescription: "A control plane's or a worker's machine configuration, generated for Talos 1.12 or later, up to 1 MiB. It decides the node's role.",
		},
		"hostname": schema.StringAttribute{Required: true, MarkdownDescription: "The host name, and so the Node's name."},
		"networks": objects("The NICs `eth0`, `eth1`… in order. The kubelet and etcd use the first one's static address, unless the base chooses for them. Default: the base's.", map[string]schema.Attribute{
			"address": text("An address with its prefix length, `dhcp` (the default) or `none`."),
			"gateway": text("The default gateway, beside a static address. The first NIC that has one is preferred. Default: none."),
			"mtu":     schema.Int64Attribute{Optional: true, MarkdownDescription: "The MTU in bytes. Default: the card's."},
			"vip":     text("An address that one control plane at a time announces on this NIC. Workers ignore it. Default: none."),
			"routes": objects("More routes over this NIC. Default: none.", map[string]schema.Attribute{
				"to":  schema.StringAttribute{Required: true, MarkdownDescription: "The destination, as a CIDR."},
				"via": text("The gateway. Default: the destination is on the link."),
			}),
		}),
		"external":      externalattr.Schema(),
		"routing_image": text("With `external`, the image of the static pod that sets up the routing. It needs `sh`, iproute2 and `nft`. Default: `" + talos.DefaultRoutingImage + "`."),
		"dns": schema.SingleNestedAttribute{Optional: true, MarkdownDescription: "Name resolution. Default: the base's.", Attributes: map[string]schema.Attribute{
			"servers": texts("The resolvers' addresses. Default: the base's."),
			"search":  texts("The search domains. Default: the base's."),
		}},
		"ntp":      texts("Time servers. Default: the base's."),
		"endpoint": text("The Kubernetes API's URL, such as `https://192.0.2.10:6443`. Default: the base's."),
		"service_account_issuer": text("The issuer and audience of pods' tokens, as an https URL, unless the base names its own. Talos's default is the endpoint, " +
			"so without this a moved endpoint voids every token. Changing it does the same."),
		"pod_cidr":     text("The pods' network. Kubernetes cannot change it in a running cluster. Default: the base's."),
		"service_cidr": text("The Services' network. Kubernetes cannot change it in a running cluster. Default: the base's."),
		"provider_id":  text("The kubelet's provider id. A Node takes it as it registers, and keeps it. Default: the base's."),
		"install_disk": text("The device to install to, such as `/dev/sda`. Only a boot from an ISO uses it. Default: the base's."),
		"labels": schema.MapAttribute{
			Optional: true, ElementType: types.StringType,
			MarkdownDescription: "The Node's labels. Those that Kubernetes forbids a worker to give itself, such as `node-role.kubernetes.io/…`, are refused for one. Default: the base's.",
		},
		"taints":                  texts("The Node's taints, each `key=value:Effect` or `key:Effect`. A worker takes them only as it registers. Default: the base's."),
		"external_cloud_provider": schema.BoolAttribute{Optional: true, MarkdownDescription: "Leave new Nodes to a cloud controller manager to initialise. Default `false`."},
		"schedulable":             schema.BoolAttribute{Optional: true, MarkdownDescription: "Let a control plane run workloads. Workers ignore it. Default `false`."},

		"patches": schema.ListAttribute{
			Computed: true, ElementType: types.StringType, MarkdownDescription: "Strategic merge patches to `base`. They hold no secret.",
		},
		"machine_configuration": schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: "`base` with `patches` applied."},
		"etcd": schema.SingleNestedAttribute{
			Computed: true, Sensitive: true,
			MarkdownDescription: "For the `etcd` of a `pve_kubernetes_node_cleanup`. Null for a worker. The client is etcd's CA itself, which Talos makes valid as one.",
			Attributes: map[string]schema.Attribute{
				"ca_certificate":     schema.StringAttribute{Computed: true, MarkdownDescription: "etcd's CA, as base64 of PEM."},
				"client_certificate": schema.StringAttribute{Computed: true, MarkdownDescription: "The same as `ca_certificate`."},
				"client_key":         schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: "The certificate's key, as base64 of PEM."},
			},
		},
	}}
}
