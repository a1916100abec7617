package bootstrap

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/distro/kubevip"
	"terraform-provider-pve/internal/provider/data/externalattr"
	"terraform-provider-pve/internal/provider/kit"
)

func (*dataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	distributions := all.Names(all.Installers())
	resp.Schema = schema.Schema{
		MarkdownDescription: "The cloud-init data that makes a VM a Kubernetes node. One text serves every node of a pool. It asks nothing of Proxmox. " +
			"With " + all.Join(distributions, "and") + ", set `bootstrap` on each `pve_k8s_node_vm` too: without it no control plane initialises the cluster, and no version is checked. " +
			"Unless its description says otherwise, changing an argument changes `revision` for the roles that use it, which marks their nodes as outdated, except for what [changes in place](../guides/day-two.md#what-an-edit-does). " +
			"See the [distributions guide](../guides/distributions.md).",
		Attributes: map[string]schema.Attribute{
			"distribution": kit.Required.String(strings.Join(all.Code(distributions), ", ") + ", or `custom` for data made elsewhere."),
			"role": kit.Optional.String("`control-plane`, `worker`, or `image` for a template's `prepare`, which only installs and leaves no secret. " +
				"Required, except with `custom`."),
			"kubernetes_version": kit.Optional.String("One release, 1.31 or later, such as `1.34.3`. " + strings.Join(all.Descriptions("kubernetes_version"), " ") +
				" Required, except with `custom`, which ignores it."),
			"secrets": kit.Optional.Sensitive().String("The `bundle` of a `pve_k8s_secrets`. Required for control planes and workers, except with `custom`. " +
				"Workers receive no CA key. It never changes `revision`."),
			"api_vip": kit.Optional.String("An IPv4 address that kube-vip announces from the control planes: the secrets' endpoint, or what its name resolves to. " +
				"Default: none, for a load balancer or a lone control plane's own address. Control planes only."),
			"external":     externalattr.Schema(),
			"pod_cidr":     kit.Optional.String("The pods' IPv4 network. Default: `" + firstboot.DefaultPodCIDR + "`. Control planes only. A running cluster cannot change it."),
			"service_cidr": kit.Optional.String("The Services' IPv4 network. Default: `" + firstboot.DefaultServiceCIDR + "`. Control planes only. A running cluster cannot change it."),
			"ipv6":         ipv6Schema(),
			"proxy":        proxySchema(),
			"registries":   registriesSchema(),
			"oidc":         oidcSchema(),
			"labels": kit.Optional.StringMap("Labels that the node registers with. Default: none. " +
				"Those that a kubelet may not set, such as `node-role.kubernetes.io/worker`, are refused: `labels` of `pve_k8s_node_vm` takes those."),
			"taints":      kit.Optional.StringList("Taints that the node registers with, as `key=value:Effect` or `key:Effect`. Default: none."),
			"schedulable": kit.Optional.Bool("Whether ordinary pods run on a control plane. Default: `false`. Control planes only."),
			"external_cloud_provider": kit.Optional.Bool("Whether a CCM initialises the nodes. They take no pods until it has. " +
				strings.Join(all.Descriptions("external_cloud_provider"), " ") + " Default: `false`."),
			"ntp":              kit.Optional.StringList("Time servers, by name or address. Default: the image's."),
			"image_repository": kit.Optional.String("The registry of Kubernetes' own images. Default: " + strings.Join(all.Descriptions("image_repository"), ", ") + "."),
			"package_repository": kit.Optional.String("The URL of a mirror of " + all.Join(all.Descriptions("package_repository"), "or") +
				", which are the defaults. It never changes `revision`."),
			"kube_vip_image": kit.Optional.String("kube-vip's image, with its tag. Default: `" + kubevip.DefaultImage + "`. Used only with `api_vip` or `external.api_vip`."),
			"user_data": kit.Optional.Sensitive().String("Your own cloud-config, script, MIME message or Jinja template. It runs before the bootstrap. " +
				"With `custom` it is the file that joins the node, and is passed on as it is. Default: none."),
			"vendor_data":          kit.Optional.Sensitive().String("With `custom` only: vendor data made elsewhere. Default: none."),
			"rendered_user_data":   kit.Computed.Sensitive().String("For a node's `cloud_init.user_data`. Null for `custom` without `user_data`."),
			"rendered_vendor_data": kit.Computed.Sensitive().String("For a node's `cloud_init.vendor_data`. Null except with `custom`."),
			"oidc_kubeconfig":      kit.Computed.String("A kubeconfig that signs in through `oidc`, with kubectl's plugin kubelogin. It holds no secret. Null without `oidc`, and for an image."),
			"revision": kit.Computed.String("For a node's `cloud_init.revision`. It changes with what the arguments mean, and not with a provider release, a " +
				"rotated token, a renewed certificate or a comment in a plain cloud-config."),
			"revision_inputs": kit.Computed.Sensitive().StringMap("For a node's `cloud_init.revision_inputs_wo`: what `revision` is made from, by argument, so " +
				"that an outdated node can name the one that changed."),
		},
	}
	for _, installer := range all.Installers() {
		facts := installer.Facts()
		resp.Schema.Attributes[facts.ConfigAttribute] = kit.Optional.Sensitive().String(facts.Descriptions[facts.ConfigAttribute] + " Default: none.")
		if name := facts.CriticalSettingsAttribute; name != "" {
			resp.Schema.Attributes[name] = kit.Computed.StringMap(facts.Descriptions[name])
		}
	}
}
