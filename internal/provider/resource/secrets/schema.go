package secrets

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/provider/kit"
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
		Attributes: kit.Attributes{
			"cluster": kit.Required.String("The cluster's name, which names the kubeconfig's context. "+
				"Changing it keeps the CAs and issues new client certificates.", stringvalidator.LengthBetween(1, 253)),
			"distribution": kit.StringThatReplaces(all.Join(all.Code(distributions), "or")+". "+
				"Changing it replaces every secret, which is refused while the cluster has VMs.", stringvalidator.OneOf(distributions...)),
			"endpoint": kit.Required.String("Where the Kubernetes API is reached: an address, a name, `host:port` or an `https` URL. " +
				"The port defaults to 6443, in a URL too. Another spelling changes nothing. Another endpoint is refused without `endpoint_moved_from`."),
			"endpoint_moved_from": kit.Optional.String("The previous `endpoint`, to say that the cluster has been moved from there to the present one. " +
				"The CAs stay. Defaults to none. It has no effect once the move is applied."),
			"client_certificate_days": kit.Int64WithDefault(defaultDays, "How many days the certificates in `kubeconfig` and `etcd` last, from 1 to 7300. "+
				"A refresh renews them once half has passed. Defaults to 1825. Changing it issues new ones.", int64validator.Between(1, 7300)),
			"token_rotation": kit.Optional.String("Any text. Setting or changing it rotates "+ownNames("token", rotatesToken, " or ")+" and nothing else; the "+
				"old token ends when `join_manifest` is applied."+refusedUnless(rotatesToken)+" Defaults to none.",
				stringvalidator.ConflictsWith(path.MatchRoot("token"))),
			"node_names_wo": kit.Optional.WriteOnly().StringList("The names of the nodes that will get these secrets. New CAs are then refused only if `cluster` " +
				"has a VM with one of them, so that another cluster may have the same name. Defaults to every VM of `cluster`. " +
				"It is not stored, and changing it changes nothing."),
			"ca":                  givenCA("The cluster's CA: " + describe("ca")),
			"client_ca":           givenCA(describe("client_ca")),
			"front_proxy_ca":      givenCA(describe("front_proxy_ca")),
			"etcd_ca":             givenCA(describe("etcd_ca")),
			"etcd_peer_ca":        givenCA(describe("etcd_peer_ca")),
			"service_account_key": givenSecret("The key that signs service account tokens, as PEM text or a path: " + describe("service_account_key") + " Changing it changes no running node."),
			"token":               givenSecret(ownNames("token", uses("token"), ", or ") + ". Changing it changes `join_manifest`, but no running " + titles(not(hasJoinManifest), "or") + " server."),
			"agent_token": givenSecret("The token with which " + titles(uses("agent_token"), "and") + "'s workers join." + refusedUnless(uses("agent_token")) +
				" Changing it changes no running node."),

			"kubeconfig": kit.Computed.Sensitive().String("An administrator's kubeconfig, in the group `system:masters`."),
			"bundle":     kit.Computed.Sensitive().String("Every CA, key and token, for `pve_k8s_bootstrap`'s `secrets`. It is not encrypted. A renewal does not change it."),
			"join_manifest": kit.Computed.Sensitive().String("For " + titles(hasJoinManifest, "and") + ", the bootstrap token's Secret, to be put in `pve_k8s_cluster`'s `manifests` so that a rotated token " +
				"reaches the cluster. Empty for " + titles(not(hasJoinManifest), "and") + "."),
			"ca_certificate":    kit.Computed.String("The CA that signs the API server's certificate, in PEM."),
			"ca_expires_at":     kit.Computed.String("When the first of the CAs expires, in RFC 3339. Plans warn during the year before."),
			"client_expires_at": kit.Computed.String("When the first of the certificates in `kubeconfig` and `etcd` expires, in RFC 3339."),
			"etcd": kit.Computed.Object("Credentials for etcd, as the `etcd` of a node or a snapshot takes them.", kit.Attributes{
				"ca_certificate":     kit.Computed.String("etcd's CA, in PEM."),
				"client_certificate": kit.Computed.String("A client certificate from that CA, in PEM."),
				"client_key":         kit.Computed.Sensitive().String("Its key, in PEM."),
			}),
		},
	}
}

func givenCA(what string) schema.Attribute {
	return kit.Optional.Object(what+madeHere+" Changing it replaces this CA alone, with a warning, and changes no running node.", kit.Attributes{
		"certificate": kit.Required.String("PEM text of at most 64 KiB, base64 of it, or a path. Its issuers may follow it."),
		"key": kit.Required.Sensitive().String("Its unencrypted key, as PEM text, base64 of it, or a path: RSA of 2048 bits or more, " +
			"or ECDSA on P-256, P-384 or P-521."),
	})
}

func givenSecret(what string) schema.Attribute {
	return kit.Optional.Sensitive().String(what + madeHere)
}

// A condition picks distributions by their secrets, for a description or a message.
type condition func(distro.Secrets) bool

func uses(attribute string) condition {
	return func(s distro.Secrets) bool { return s.Has(attribute) }
}

func rotatesToken(s distro.Secrets) bool { return s.RotateToken != nil }

func hasJoinManifest(s distro.Secrets) bool { return s.JoinManifest != nil }

func not(holds condition) condition { return func(s distro.Secrets) bool { return !holds(s) } }

// titles lists the distributions for which the condition holds.
func titles(holds condition, conjunction string) string {
	var found []string
	for _, installer := range all.Installers() {
		if holds(installer.Secrets()) {
			found = append(found, installer.Facts().Title)
		}
	}
	return all.Join(found, conjunction)
}

// ownNames says what each distribution calls a secret, as in "X's `server-ca`".
func ownNames(attribute string, holds condition, separator string) string {
	var names []string
	for _, installer := range all.Installers() {
		if secrets := installer.Secrets(); holds(secrets) {
			names = append(names, installer.Facts().Title+"'s "+secrets.Names[attribute])
		}
	}
	return strings.Join(names, separator)
}

// describe names a secret as each distribution does, and says which ones refuse it.
func describe(attribute string) string {
	return ownNames(attribute, uses(attribute), ", ") + "." + refusedUnless(uses(attribute))
}

func refusedUnless(holds condition) string {
	if others := titles(not(holds), "and"); others != "" {
		return " Refused for " + others + "."
	}
	return ""
}
