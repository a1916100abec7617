package token

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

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
