package secrets

import (
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/pki"
)

type model struct {
	Cluster           types.String `tfsdk:"cluster"`
	Distribution      types.String `tfsdk:"distribution"`
	Endpoint          types.String `tfsdk:"endpoint"`
	EndpointMovedFrom types.String `tfsdk:"endpoint_moved_from"`
	Days              types.Int64  `tfsdk:"client_certificate_days"`
	TokenRotation     types.String `tfsdk:"token_rotation"`
	NodeNames         types.List   `tfsdk:"node_names_wo"`
	CA                types.Object `tfsdk:"ca"`
	ClientCA          types.Object `tfsdk:"client_ca"`
	FrontProxyCA      types.Object `tfsdk:"front_proxy_ca"`
	EtcdCA            types.Object `tfsdk:"etcd_ca"`
	EtcdPeerCA        types.Object `tfsdk:"etcd_peer_ca"`
	ServiceAccountKey types.String `tfsdk:"service_account_key"`
	Token             types.String `tfsdk:"token"`
	AgentToken        types.String `tfsdk:"agent_token"`

	Bundle          types.String `tfsdk:"bundle"`
	JoinManifest    types.String `tfsdk:"join_manifest"`
	CACertificate   types.String `tfsdk:"ca_certificate"`
	CAExpiresAt     types.String `tfsdk:"ca_expires_at"`
	Kubeconfig      types.String `tfsdk:"kubeconfig"`
	Etcd            types.Object `tfsdk:"etcd"`
	ClientExpiresAt types.String `tfsdk:"client_expires_at"`
}

var (
	caTypes   = map[string]attr.Type{"certificate": types.StringType, "key": types.StringType}
	etcdTypes = map[string]attr.Type{"ca_certificate": types.StringType, "client_certificate": types.StringType, "client_key": types.StringType}
)

// imported is the state of a configuration that gives nothing but what is required.
func imported(b pki.Bundle) model {
	none := types.ObjectNull(caTypes)
	m := model{
		Cluster: types.StringValue(b.Cluster), Distribution: types.StringValue(b.Distribution), Endpoint: types.StringValue(b.Endpoint),
		NodeNames: types.ListNull(types.StringType), Days: types.Int64Value(defaultDays), CA: none, ClientCA: none, FrontProxyCA: none, EtcdCA: none, EtcdPeerCA: none,
	}
	m.setBundle(b)
	return m
}

func (m *model) givenCAs() map[string]types.Object {
	return map[string]types.Object{
		"ca": m.CA, "client_ca": m.ClientCA, "front_proxy_ca": m.FrontProxyCA, "etcd_ca": m.EtcdCA, "etcd_peer_ca": m.EtcdPeerCA,
	}
}

func (m *model) lifetime() time.Duration { return time.Duration(m.Days.ValueInt64()) * 24 * time.Hour }

// secretsOf is for a bundle whose distribution was checked, by the schema or by all.ParseBundle.
func secretsOf(b pki.Bundle) distro.Secrets { return all.FindInstaller(b.Distribution).Secrets() }

func (m *model) setBundle(b pki.Bundle) {
	m.Bundle, m.JoinManifest = types.StringValue(b.Encode()), types.StringValue("")
	if secrets := secretsOf(b); hasJoinManifest(secrets) {
		m.JoinManifest = types.StringValue(secrets.JoinManifest(b.Token))
	}
	m.CACertificate, m.CAExpiresAt = types.StringValue(b.CA.Certificate), types.StringValue(b.Expiry().Format(time.RFC3339))
}

func (m *model) clients() pki.Clients {
	return pki.Clients{Kubeconfig: m.Kubeconfig.ValueString(), Etcd: pki.KeyPair{
		Certificate: field(m.Etcd, "client_certificate").ValueString(), Key: field(m.Etcd, "client_key").ValueString(),
	}}
}

// issue gives the model new client credentials.
func (m *model) issue(b pki.Bundle) error {
	c, err := b.Issue(time.Now(), m.lifetime())
	m.Kubeconfig, m.ClientExpiresAt = types.StringValue(c.Kubeconfig), types.StringValue(c.Expiry().Format(time.RFC3339))
	m.Etcd = types.ObjectValueMust(etcdTypes, map[string]attr.Value{
		"ca_certificate":     types.StringValue(b.EtcdCA.Certificate),
		"client_certificate": types.StringValue(c.Etcd.Certificate), "client_key": types.StringValue(c.Etcd.Key),
	})
	return err
}

func field(object types.Object, name string) types.String {
	if object.IsUnknown() {
		return types.StringUnknown()
	}
	value, _ := object.Attributes()[name].(types.String)
	return value
}
