package bootstrap

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/distro/bootstrap"
	"terraform-provider-pve/internal/provider/data/externalattr"
)

func (*dataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: description}
	}
	secret := func(description string) schema.Attribute {
		return schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: description}
	}
	flag := func(description string) schema.Attribute {
		return schema.BoolAttribute{Optional: true, MarkdownDescription: description}
	}
	list := func(description string) schema.Attribute {
		return schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "The cloud-init data that makes a VM a Kubernetes node. One text serves every node of a pool. It asks nothing of Proxmox. " +
			"With kubeadm and k3s, set `bootstrap` on each `pve_k8s_node_vm` too: without it no control plane initialises the cluster, and no version is checked. " +
			"Unless its description says otherwise, changing an argument changes `revision` for the roles that use it, which marks their nodes as outdated. " +
			"See the [distributions guide](../guides/distributions.md).",
		Attributes: map[string]schema.Attribute{
			"distribution": schema.StringAttribute{Required: true, MarkdownDescription: "`kubeadm`, `k3s`, or `custom` for data made elsewhere."},
			"role": text("`control-plane`, `worker`, or `image` for a template's `prepare`, which only installs and holds no secret. " +
				"Required, except with `custom`."),
			"kubernetes_version": text("One release, 1.31 or later, such as `1.34.3`. For k3s that means `+k3s1`, unless another build is named. " +
				"Required, except with `custom`, which ignores it."),
			"secrets": secret("The `bundle` of a `pve_k8s_secrets`. Required for control planes and workers, except with `custom`. " +
				"Workers receive no CA key. It never changes `revision`."),
			"api_vip": text("An IPv4 address that kube-vip announces from the control planes: the secrets' endpoint, or what its name resolves to. " +
				"Default: none, for a load balancer or a lone control plane's own address. Control planes only."),
			"external":     externalattr.Schema(),
			"pod_cidr":     text("The pods' IPv4 network. Default: `" + bootstrap.DefaultPodCIDR + "`. Control planes only. A running cluster cannot change it."),
			"service_cidr": text("The Services' IPv4 network. Default: `" + bootstrap.DefaultServiceCIDR + "`. Control planes only. A running cluster cannot change it."),
			"labels": schema.MapAttribute{
				Optional: true, ElementType: types.StringType,
				MarkdownDescription: "Labels that the node registers with. Default: none. Those that a kubelet may not set, such as `node-role.kubernetes.io/worker`, are refused.",
			},
			"taints":                  list("Taints that the node registers with, as `key=value:Effect` or `key:Effect`. Default: none."),
			"schedulable":             flag("Whether ordinary pods run on a control plane. Default: `false`. Control planes only."),
			"external_cloud_provider": flag("Whether a CCM initialises the nodes. They take no pods until it has. On k3s it turns off the built-in one and ServiceLB, and a server cannot join others that differ in it. Default: `false`."),
			"ntp":                     list("Time servers, by name or address. Default: the image's."),
			"image_repository":        text("The registry of Kubernetes' own images. Default: `registry.k8s.io` for kubeadm, `docker.io` for k3s, which takes a host without a path."),
			"package_repository": text("The URL of a mirror of `https://pkgs.k8s.io` (kubeadm) or `https://github.com/k3s-io/k3s/releases/download` (k3s), " +
				"which are the defaults. It never changes `revision`."),
			"kube_vip_image": text("kube-vip's image, with its tag. Default: `" + bootstrap.DefaultKubeVIPImage + "`. Used only with `api_vip` or `external.api_vip`."),
			"kubeadm_config": secret("YAML documents, each with a `kind`, merged into kubeadm's configuration (v1beta4). Maps merge, lists are added to, and `null` removes. " +
				"Workers use only `JoinConfiguration`. Default: none."),
			"k3s_config": secret("YAML with more keys for k3s's configuration file. " +
				"`kubelet-arg`, `node-label`, `node-taint`, `tls-san` and `disable` are added to. Default: none."),
			"user_data": secret("Your own cloud-config, script, MIME message or Jinja template. It runs before the bootstrap. " +
				"With `custom` it is the file that joins the node, and is passed on as it is. Default: none."),
			"vendor_data":          secret("With `custom` only: vendor data made elsewhere. Default: none."),
			"rendered_user_data":   schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: "For a node's `cloud_init.user_data`. Null for `custom` without `user_data`."},
			"rendered_vendor_data": schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: "For a node's `cloud_init.vendor_data`. Null except with `custom`."},
			"revision": schema.StringAttribute{
				Computed:            true,
				MarkdownDescription: "For a node's `cloud_init.revision`. It changes with what the arguments mean, and not with a provider release, a rotated token, a renewed certificate or a comment in a plain cloud-config.",
			},
			"revision_inputs": schema.MapAttribute{
				Computed: true, Sensitive: true, ElementType: types.StringType,
				MarkdownDescription: "For a node's `cloud_init.revision_inputs_wo`: what `revision` is made from, by argument, so that an outdated node can name the one that changed.",
			},
			"k3s_critical_settings": schema.MapAttribute{
				Computed: true, ElementType: types.StringType,
				MarkdownDescription: "The settings in which a k3s server must equal the others to join them, with k3s's defaults filled in. " +
					"The cluster module refuses an edit that changes one. Empty except for a k3s control plane.",
			},
		},
	}
}
