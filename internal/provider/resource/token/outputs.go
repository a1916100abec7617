package token

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/token"
)

var clusterConfigTypes = map[string]attr.Type{
	"url": types.StringType, "insecure": types.BoolType, "region": types.StringType,
	"token_id": types.StringType, "token_secret": types.StringType,
}

// apiURL is url as the add-on takes it.
func (m *model) apiURL() types.String {
	if endpoint, err := proxmox.ParseEndpoint(m.URL.ValueString()); err == nil {
		return types.StringValue(endpoint.APIURL())
	}
	return m.URL
}

// render sets each output that is made from other attributes, and leaves it unknown if they are.
func (m *model) render(ctx context.Context, addon token.Addon) {
	url := m.apiURL()
	m.ClusterConfig = types.ObjectValueMust(clusterConfigTypes, map[string]attr.Value{
		"url": url, "insecure": m.Insecure, "region": m.Region, "token_id": m.TokenID, "token_secret": m.TokenSecret,
	})
	cluster := addons.Cluster{
		URL: url.ValueString(), Insecure: m.Insecure.ValueBool(), Region: m.Region.ValueString(),
		TokenID: m.TokenID.ValueString(), TokenSecret: m.TokenSecret.ValueString(),
	}
	from := func(text string, inputs ...attr.Value) types.String {
		if !kit.FullyKnown(ctx, inputs...) {
			return types.StringUnknown()
		}
		return types.StringValue(text)
	}
	m.ConfigYAML = from(addons.Config(cluster), m.ClusterConfig)
	ca := textfile.TrimLines(m.CA.ValueString()) // The add-on would pass over a certificate that is indented or follows a byte order mark.
	m.SecretManifest = from(addons.Secret(addon, cluster, ca), m.ClusterConfig, m.CA)
	m.HelmValues = from(addons.HelmValues(addon, cluster, ca, m.classes()), m.ClusterConfig, m.CA, m.Storages)
	m.NamespaceManifest = types.StringValue(addons.CSINamespace())

	manifests := map[string]attr.Value{}
	for _, class := range m.classes() {
		manifests[class.Storage] = from(class.Manifest(), m.Storages.Elements()[class.Storage])
	}
	if m.StorageClasses = types.MapValueMust(types.StringType, manifests); m.Storages.IsUnknown() {
		m.StorageClasses = types.MapUnknown(types.StringType)
	}
}
