package secrets

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/distro/all"
)

const (
	defaultDays = 1825
	madeHere    = " Defaults to a new one. Taking it out of the configuration keeps it."
)

func (*secretsResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	distributions := all.Names(all.Installers())
	resp.Schema = schema.Schema{
		MarkdownDescription: "The CAs, keys and join tokens of a " + all.Join(distributions, "or") + " cluster. They are made before any VM boots, so nothing is copied out of a guest. " +
			"It needs neither Proxmox nor Kubernetes, but where the provider has Proxmox settings it refuses new CAs for a cluster that has VMs there. " +
			"**Whoever reads the state owns the cluster**: see the [guide](../guides/secrets.md).",
		Attributes: map[string]schema.Attribute{
			"cluster": schema.StringAttribute{
				Required: true, Validators: []validator.String{stringvalidator.LengthBetween(1, 253)},
				MarkdownDescription: "The cluster's name, which names the kubeconfig's context. Changing it keeps the CAs and issues new client certificates.",
			},
			"distribution": schema.StringAttribute{
				Required: true, Validators: []validator.String{stringvalidator.OneOf(distributions...)},
				PlanModifiers:       []planmodifier.String{stringplanmodifier.RequiresReplace()},
				MarkdownDescription: all.Join(all.Code(distributions), "or") + ". Changing it replaces every secret, which is refused while the cluster has VMs.",
			},
			"endpoint": schema.StringAttribute{
				Required: true,
				MarkdownDescription: "Where the Kubernetes API is reached: an address, a name, `host:port` or an `https` URL. The port defaults to 6443, in a URL too. " +
					"Another spelling changes nothing. Another endpoint is refused without `endpoint_moved_from`.",
			},
			"endpoint_moved_from": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "The previous `endpoint`, to say that the cluster has been moved from there to the present one. The CAs stay. " +
					"Defaults to none. It has no effect once the move is applied.",
			},
			"client_certificate_days": schema.Int64Attribute{
				Optional: true, Computed: true, Default: int64default.StaticInt64(defaultDays), Validators: []validator.Int64{int64validator.Between(1, 7300)},
				MarkdownDescription: "How many days the certificates in `kubeconfig` and `etcd` last, from 1 to 7300. A refresh renews them once half has passed. " +
					"Defaults to 1825. Changing it issues new ones.",
			},
			"token_rotation": schema.StringAttribute{
				Optional: true, Validators: []validator.String{stringvalidator.ConflictsWith(path.MatchRoot("token"))},
				MarkdownDescription: "Any text. Setting or changing it rotates " + ownNames("token", rotatesToken, " or ") + " and nothing else; the old token ends when " +
					"`join_manifest` is applied." + refusedUnless(rotatesToken) + " Defaults to none.",
			},
			"node_names_wo": schema.ListAttribute{
				Optional: true, WriteOnly: true, ElementType: types.StringType,
				MarkdownDescription: "The names of the nodes that will get these secrets. New CAs are then refused only if `cluster` has a VM with one of them, " +
					"so that another cluster may have the same name. Defaults to every VM of `cluster`. It is not stored, and changing it changes nothing.",
			},
			"ca":                  givenCA("The cluster's CA: " + describe("ca")),
			"client_ca":           givenCA(describe("client_ca")),
			"front_proxy_ca":      givenCA(describe("front_proxy_ca")),
			"etcd_ca":             givenCA(describe("etcd_ca")),
			"etcd_peer_ca":        givenCA(describe("etcd_peer_ca")),
			"service_account_key": givenSecret("The key that signs service account tokens, in PEM: " + describe("service_account_key") + " Changing it changes no running node."),
			"token":               givenSecret(ownNames("token", uses("token"), ", or ") + ". Changing it changes `join_manifest`, but no running " + titles(not(hasJoinManifest), "or") + " server."),
			"agent_token": givenSecret("The token with which " + titles(uses("agent_token"), "and") + "'s workers join." + refusedUnless(uses("agent_token")) +
				" Changing it changes no running node."),

			"kubeconfig": output(true, "An administrator's kubeconfig, in the group `system:masters`."),
			"bundle":     output(true, "Every CA, key and token, for `pve_k8s_bootstrap`'s `secrets`. It is not encrypted. A renewal does not change it."),
			"join_manifest": output(true, "For "+titles(hasJoinManifest, "and")+", the bootstrap token's Secret, to be put in `pve_k8s_cluster`'s `manifests` so that a rotated token "+
				"reaches the cluster. Empty for "+titles(not(hasJoinManifest), "and")+"."),
			"ca_certificate":    output(false, "The CA that signs the API server's certificate, in PEM."),
			"ca_expires_at":     output(false, "When the first of the CAs expires, in RFC 3339. Plans warn during the year before."),
			"client_expires_at": output(false, "When the first of the certificates in `kubeconfig` and `etcd` expires, in RFC 3339."),
			"etcd": schema.SingleNestedAttribute{
				Computed: true, MarkdownDescription: "Credentials for etcd, as the `etcd` of a node or a snapshot takes them.",
				Attributes: map[string]schema.Attribute{
					"ca_certificate":     output(false, "etcd's CA, in PEM."),
					"client_certificate": output(false, "A client certificate from that CA, in PEM."),
					"client_key":         output(true, "Its key, in PEM."),
				},
			},
		},
	}
}

func givenCA(what string) schema.Attribute {
	return schema.SingleNestedAttribute{
		Optional:            true,
		MarkdownDescription: what + madeHere + " Changing it replaces this CA alone, with a warning, and changes no running node.",
		Attributes: map[string]schema.Attribute{
			"certificate": schema.StringAttribute{Required: true, MarkdownDescription: "PEM text, or base64 of it, of at most 64 KiB. Its issuers may follow it."},
			"key": schema.StringAttribute{
				Required: true, Sensitive: true,
				MarkdownDescription: "Its unencrypted key, as PEM text or base64 of it: RSA of 2048 bits or more, or ECDSA on P-256, P-384 or P-521.",
			},
		},
	}
}

func givenSecret(what string) schema.Attribute {
	return schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: what + madeHere}
}

func output(sensitive bool, description string) schema.Attribute {
	return schema.StringAttribute{Computed: true, Sensitive: sensitive, MarkdownDescription: description}
}
