package talosconfig

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"terraform-provider-pve/internal/distro/talos"
	"terraform-provider-pve/internal/provider/data/externalattr"
	"terraform-provider-pve/internal/provider/kit"
)

const description = "One Talos node's patches, and its machine configuration with them applied. It dials nothing. " +
	"Talos takes a configuration for each node, where `pve_k8s_bootstrap` renders one text for a whole pool.\n\n" +
	"Give `machine_configuration` to the VM as `cloud_init.user_data`, with a fixed `revision`, and `patches` to the Talos provider's " +
	"`talos_machine_configuration_apply`. Changing an input then changes the running node, and rebuilds nothing. " +
	"An input that is unset leaves the base as it is. See the [Talos guide](../guides/talos.md)."

func (*source) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{MarkdownDescription: description, Attributes: map[string]schema.Attribute{
		"base": kit.Required.Sensitive().String("A control plane's or a worker's machine configuration, generated for Talos 1.12 or later, " +
			"up to 1 MiB. It decides the node's role."),
		"hostname": kit.Required.String("The host name, and so the Node's name."),
		"networks": kit.Optional.ObjectList("The NICs `eth0`, `eth1`… in order. The kubelet and etcd use the first one's static address, unless the base chooses for them. Default: the base's.", kit.Attributes{
			"address": kit.Optional.String("An address with its prefix length, `dhcp` (the default) or `none`."),
			"gateway": kit.Optional.String("The default gateway, beside a static address. The first NIC that has one is preferred. Default: none."),
			"mtu":     kit.Optional.Int64("The MTU in bytes. Default: the card's."),
			"vip":     kit.Optional.String("An address that one control plane at a time announces on this NIC. Workers ignore it. Default: none."),
			"routes": kit.Optional.ObjectList("More routes over this NIC. Default: none.", kit.Attributes{
				"to":  kit.Required.String("The destination, as a CIDR."),
				"via": kit.Optional.String("The gateway. Default: the destination is on the link."),
			}),
		}),
		"external":      externalattr.Schema(),
		"routing_image": kit.Optional.String("With `external`, the image of the static pod that sets up the routing. It needs `sh`, iproute2 and `nft`. Default: `" + talos.DefaultRoutingImage + "`."),
		"dns": kit.Optional.Object("Name resolution. Default: the base's.", kit.Attributes{
			"servers": kit.Optional.StringList("The resolvers' addresses. Default: the base's."),
			"search":  kit.Optional.StringList("The search domains. Default: the base's."),
		}),
		"ntp":      kit.Optional.StringList("Time servers. Default: the base's."),
		"endpoint": kit.Optional.String("The Kubernetes API's URL, such as `https://192.0.2.10:6443`. Default: the base's."),
		"service_account_issuer": kit.Optional.String("The issuer and audience of pods' tokens, as an https URL, unless the base names its own. Talos's default is the endpoint, " +
			"so without this a moved endpoint voids every token. Changing it does the same."),
		"pod_cidr":     kit.Optional.String("The pods' network. Kubernetes cannot change it in a running cluster. Default: the base's."),
		"service_cidr": kit.Optional.String("The Services' network. Kubernetes cannot change it in a running cluster. Default: the base's."),
		"provider_id":  kit.Optional.String("The kubelet's provider id. A Node takes it as it registers, and keeps it. Default: the base's."),
		"install_disk": kit.Optional.String("The device to install to, such as `/dev/sda`. Only a boot from an ISO uses it. Default: the base's."),
		"labels": kit.Optional.StringMap("The Node's labels. Those that Kubernetes forbids a worker to give itself, such as `node-role.kubernetes.io/…`, are " +
			"refused for one. Default: the base's."),
		"taints":                  kit.Optional.StringList("The Node's taints, each `key=value:Effect` or `key:Effect`. A worker takes them only as it registers. Default: the base's."),
		"external_cloud_provider": kit.Optional.Bool("Leave new Nodes to a cloud controller manager to initialise. Default `false`."),
		"schedulable":             kit.Optional.Bool("Let a control plane run workloads. Workers ignore it. Default `false`."),

		"patches":               kit.Computed.StringList("Strategic merge patches to `base`. They hold no secret."),
		"machine_configuration": kit.Computed.Sensitive().String("`base` with `patches` applied."),
		"etcd": kit.Computed.Sensitive().Object("For the `etcd` of a `pve_kubernetes_node_cleanup`. Null for a worker. "+
			"The client is etcd's CA itself, which Talos makes valid as one.", kit.Attributes{
			"ca_certificate":     kit.Computed.String("etcd's CA, as base64 of PEM."),
			"client_certificate": kit.Computed.String("The same as `ca_certificate`."),
			"client_key":         kit.Computed.Sensitive().String("The certificate's key, as base64 of PEM."),
		}),
	}}
}
