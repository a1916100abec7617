package bootstrap

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/webproxy"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/distro/oidc"
	"terraform-provider-pve/internal/distro/registries"
	"terraform-provider-pve/internal/provider/kit"
)

type proxyModel struct {
	HTTP    types.String   `tfsdk:"http"`
	HTTPS   types.String   `tfsdk:"https"`
	NoProxy []types.String `tfsdk:"no_proxy"`
}

func proxySchema() schema.Attribute {
	return kit.Optional.Object("An HTTP proxy for packages, downloads and the container runtime. With `custom` it serves packages only. Default: none. "+
		"See [proxies and registries](../guides/corporate-network.md).", kit.Attributes{
		"http":  kit.Optional.Sensitive().String("The proxy for `http` URLs, such as `http://user:password@proxy.example.com:3128`. Default: none."),
		"https": kit.Optional.Sensitive().String("The proxy for `https` URLs, which is mostly the same. Default: none."),
		"no_proxy": kit.Optional.StringList("Hosts, domains, addresses and networks that are reached directly. " +
			"The cluster's own ranges and names, loopback and the node's own networks are added."),
	})
}

func (m *proxyModel) spec() *webproxy.Spec {
	if m == nil {
		return nil
	}
	return &webproxy.Spec{HTTP: m.HTTP.ValueString(), HTTPS: m.HTTPS.ValueString(), NoProxy: kit.Strings(m.NoProxy)}
}

type registryModel struct {
	Mirrors       []types.String `tfsdk:"mirrors"`
	CACertificate types.String   `tfsdk:"ca_certificate"`
	Username      types.String   `tfsdk:"username"`
	Password      types.String   `tfsdk:"password"`
}

func registriesSchema() schema.Attribute {
	return kit.Optional.ObjectMap("Container registries, by the name that images use, such as `docker.io`, or `*` for all others. Default: none. "+
		"See [proxies and registries](../guides/corporate-network.md#registries).", kit.Attributes{
		"mirrors":        kit.Optional.StringList("URLs that are tried in order, before the registry itself. A path names a project, as in Harbor. Default: none."),
		"ca_certificate": kit.Optional.String("A CA to trust for the registry and its mirrors, as PEM text or a file's path. Default: only the image's."),
		"username": kit.Optional.String("The login goes to one host: the first mirror, or without mirrors the registry. " +
			"It also goes to the registry if that mirror's own entry has a login or is empty. Default: none."),
		"password": kit.Optional.Sensitive().String("The password or token of `username`."),
	})
}

func registrySpecs(models map[string]*registryModel) map[string]registries.Spec {
	specs := map[string]registries.Spec{}
	for name, m := range models {
		if m != nil {
			specs[name] = registries.Spec{
				Mirrors: kit.Strings(m.Mirrors), CACertificate: m.CACertificate.ValueString(), Username: m.Username.ValueString(), Password: m.Password.ValueString(),
			}
		}
	}
	return specs
}

type oidcModel struct {
	IssuerURL     types.String   `tfsdk:"issuer_url"`
	ClientID      types.String   `tfsdk:"client_id"`
	UsernameClaim types.String   `tfsdk:"username_claim"`
	GroupsClaim   types.String   `tfsdk:"groups_claim"`
	CACertificate types.String   `tfsdk:"ca_certificate"`
	Scopes        []types.String `tfsdk:"scopes"`
}

func oidcSchema() schema.Attribute {
	return kit.Optional.Object("An OpenID Connect issuer whose ID tokens the API server accepts. Its users and groups get the prefix `"+oidc.Prefix+"`. "+
		"Default: none. Control planes only. See [signing in with OIDC](../guides/oidc.md).", kit.Attributes{
		"issuer_url":     kit.Required.String("The `https` URL that the tokens name as their issuer, exactly."),
		"client_id":      kit.Required.String("The id of a public client of the issuer. Tokens must have it as their audience."),
		"username_claim": kit.Optional.String("The claim that names the user, such as `email`. Default: `sub`."),
		"groups_claim":   kit.Optional.String("The claim that lists the user's groups. Default: none."),
		"ca_certificate": kit.Optional.String("The issuer's CA, as PEM text or a file's path. Default: the image's CAs."),
		"scopes": kit.Optional.StringList("What `oidc_kubeconfig` asks for beside `openid`. It never changes `revision`. " +
			"Default: `email` or `profile` as `username_claim` needs, and `groups` if that is `groups_claim`."),
	})
}

func (m *oidcModel) spec() *oidc.Issuer {
	if m == nil {
		return nil
	}
	issuer := oidc.Issuer{
		URL: m.IssuerURL.ValueString(), ClientID: m.ClientID.ValueString(), CACertificate: m.CACertificate.ValueString(),
		UsernameClaim: m.UsernameClaim.ValueString(), GroupsClaim: m.GroupsClaim.ValueString(),
	}
	if m.Scopes != nil { // An empty list asks for none.
		issuer.Scopes = append([]string{}, kit.Strings(m.Scopes)...)
	}
	return &issuer
}

type ipv6Model struct {
	PodCIDR     types.String `tfsdk:"pod_cidr"`
	ServiceCIDR types.String `tfsdk:"service_cidr"`
}

func ipv6Schema() schema.Attribute {
	return kit.Optional.Object("Makes the cluster dual stack, with IPv4 first. Give it to every role, and give each node's first NIC an `ipv6_address`. "+
		"Default: IPv4 only. A running cluster cannot change it. See [dual stack](../guides/dual-stack.md).", kit.Attributes{
		"pod_cidr":     kit.Optional.String("The pods' IPv6 network, from /48 to /64. Each node takes a /64. Default: `" + firstboot.DefaultIPv6PodCIDR + "`."),
		"service_cidr": kit.Optional.String("The Services' IPv6 network, from /108 to /124. Default: `" + firstboot.DefaultIPv6ServiceCIDR + "`."),
	})
}

func (m *ipv6Model) spec() *distro.IPv6 {
	if m == nil {
		return nil
	}
	return &distro.IPv6{PodCIDR: m.PodCIDR.ValueString(), ServiceCIDR: m.ServiceCIDR.ValueString()}
}
