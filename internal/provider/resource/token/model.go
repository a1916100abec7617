package token

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/token"
)

// shared is what both resources have.
type shared struct {
	Cluster       types.String `tfsdk:"cluster"`
	Pool          types.String `tfsdk:"pool"`
	UserID        types.String `tfsdk:"user_id"`
	RoleID        types.String `tfsdk:"role_id"`
	Separation    types.Bool   `tfsdk:"privilege_separation"`
	Extra         types.Set    `tfsdk:"extra_privileges"`
	URL           types.String `tfsdk:"url"`
	SDN           types.Object `tfsdk:"sdn"`
	Insecure      types.Bool   `tfsdk:"insecure"`
	CA            types.String `tfsdk:"ca_certificate"`
	ExpiresAt     types.String `tfsdk:"expires_at"`
	Rotation      types.String `tfsdk:"rotation"`
	RotationGrace types.String `tfsdk:"rotation_grace"`
	InUse         types.String `tfsdk:"token_in_use"`
	Kubernetes    types.Object `tfsdk:"kubernetes"`
	NodeCluster   types.String `tfsdk:"node_cluster"`

	ID             types.String `tfsdk:"id"`
	Region         types.String `tfsdk:"region"`
	CAPEM          types.String `tfsdk:"ca_pem"`
	TokenID        types.String `tfsdk:"token_id"`
	TokenSecret    types.String `tfsdk:"token_secret"`
	Privileges     types.Set    `tfsdk:"privileges"`
	Drift          types.List   `tfsdk:"drift"`
	ClusterConfig  types.Object `tfsdk:"cluster_config"`
	ConfigYAML     types.String `tfsdk:"config_yaml"`
	HelmValues     types.String `tfsdk:"helm_values"`
	SecretManifest types.String `tfsdk:"secret_manifest"`
}

// model is pve_csi_token. For pve_ccm_token the fields beyond shared stay null.
type model struct {
	shared
	Replication       types.Bool   `tfsdk:"replication"`
	DisksOn           types.String `tfsdk:"disks_on"`
	Storages          types.Map    `tfsdk:"storages"`
	StorageClasses    types.Map    `tfsdk:"storage_classes"`
	NamespaceManifest types.String `tfsdk:"namespace_manifest"`
}

// schemaPart is the part of m that the resource's schema has.
func (r *tokenResource) schemaPart(m *model) any {
	if r.addon == token.CSI {
		return m
	}
	return &m.shared
}

type source interface {
	Get(ctx context.Context, target any) diag.Diagnostics
}

func (r *tokenResource) load(ctx context.Context, from source, diags *diag.Diagnostics) *model {
	m := &model{}
	diags.Append(from.Get(ctx, r.schemaPart(m))...)
	return m
}

// spec takes what is unknown for unset.
func (m *model) spec(addon token.Addon) token.Spec {
	spec := token.Spec{
		Scope: token.Scope{
			Addon: addon, Pool: m.Pool.ValueString(), Storages: slices.Sorted(maps.Keys(m.Storages.Elements())),
			Replication: m.Replication.ValueBool(), Extra: kit.KnownStrings(m.Extra.Elements()),
		},
		Cluster: m.Cluster.ValueString(), User: m.UserID.ValueString(), Role: m.RoleID.ValueString(), Separated: m.Separation.ValueBool(),
		NodeCluster: m.NodeCluster.ValueString(), Disks: token.Disks(m.DisksOn.ValueString()),
	}
	if at, err := time.Parse(time.RFC3339, m.ExpiresAt.ValueString()); err == nil {
		// 0 would mean never.
		spec.Expire = max(at.Unix(), 1)
	}
	if grace, err := time.ParseDuration(m.RotationGrace.ValueString()); err == nil {
		spec.Grace = &grace
	}
	return spec
}

func (m *model) classes() (classes []addons.StorageClass) {
	storages := m.Storages.Elements()
	for _, storage := range slices.Sorted(maps.Keys(storages)) {
		object := storages[storage].(types.Object)
		text := func(name string) string { return kit.StringField(object, name) }
		flag := func(name string) bool { return kit.Field[types.Bool](object, name).ValueBool() }
		classes = append(classes, addons.StorageClass{
			Name: cmp.Or(text("name"), addons.ClassName(storage)), Storage: storage, FSType: cmp.Or(text("fstype"), "ext4"),
			Cache: text("cache"), SSD: flag("ssd"), ReclaimPolicy: cmp.Or(text("reclaim_policy"), "Delete"), Default: flag("default"),
		})
	}
	return classes
}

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
	ca := textfile.TrimLines(m.CAPEM.ValueString()) // The add-on would pass over a certificate that is indented or follows a byte order mark.
	m.SecretManifest = from(addons.Secret(addon, cluster, ca), m.ClusterConfig, m.CAPEM)
	m.HelmValues = from(addons.HelmValues(addon, cluster, ca, m.classes()), m.ClusterConfig, m.CAPEM, m.Storages)
	m.NamespaceManifest = types.StringValue(addons.CSINamespace())

	manifests := map[string]attr.Value{}
	for _, class := range m.classes() {
		manifests[class.Storage] = from(class.Manifest(), m.Storages.Elements()[class.Storage])
	}
	if m.StorageClasses = types.MapValueMust(types.StringType, manifests); m.Storages.IsUnknown() {
		m.StorageClasses = types.MapUnknown(types.StringType)
	}
}
