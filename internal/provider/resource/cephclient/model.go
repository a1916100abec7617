package cephclient

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/ceph"
)

type model struct {
	Name         types.String `tfsdk:"name"`
	Pool         poolModel    `tfsdk:"pool"`
	Namespace    types.String `tfsdk:"namespace"`
	StorageClass types.Object `tfsdk:"storage_class"`

	ID             types.String `tfsdk:"id"`
	UserID         types.String `tfsdk:"user_id"`
	Key            types.String `tfsdk:"key"`
	FSID           types.String `tfsdk:"fsid"`
	Caps           types.Map    `tfsdk:"caps"`
	Monitors       types.List   `tfsdk:"monitors"`
	PublicNetworks types.List   `tfsdk:"public_networks"`
	PoolOwned      types.Bool   `tfsdk:"pool_owned"`
	HelmValues     types.String `tfsdk:"helm_values"`
	Manifests      types.Map    `tfsdk:"manifests"`
}

// poolModel has null settings in state while the pool is missing.
type poolModel struct {
	Name            types.String `tfsdk:"name"`
	Size            types.Int64  `tfsdk:"size"`
	MinSize         types.Int64  `tfsdk:"min_size"`
	Autoscale       types.Bool   `tfsdk:"autoscale"`
	DeleteOnDestroy types.Bool   `tfsdk:"delete_on_destroy"`
}

// spec must come from the configuration for the pool's settings to be only what the user asked for.
func (m *model) spec() ceph.Spec {
	spec := ceph.Spec{
		Name: m.Name.ValueString(), Pool: m.Pool.Name.ValueString(), DeletePool: m.Pool.DeleteOnDestroy.ValueBool(),
		Size: m.Pool.Size.ValueInt64(), MinSize: m.Pool.MinSize.ValueInt64(),
	}
	if !m.Pool.Autoscale.IsUnknown() {
		spec.Autoscale = m.Pool.Autoscale.ValueBoolPointer()
	}
	return spec
}

func (p *poolModel) set(found *proxmox.CephPoolSettings) {
	if found == nil {
		p.Size, p.MinSize, p.Autoscale = types.Int64Null(), types.Int64Null(), types.BoolNull()
		return
	}
	p.Size, p.MinSize, p.Autoscale = types.Int64Value(found.Size), types.Int64Value(found.MinSize), types.BoolValue(found.Autoscale == "on")
}

// fillUnknown gives values to what the plan left unknown, and holds to the rest.
func (m *model) fillUnknown(pool *ceph.Pool) {
	var found poolModel
	found.set(&pool.CephPoolSettings)
	kit.FillUnknown(&m.Pool.Size, found.Size)
	kit.FillUnknown(&m.Pool.MinSize, found.MinSize)
	kit.FillUnknown(&m.Pool.Autoscale, found.Autoscale)
	kit.FillUnknown(&m.PoolOwned, types.BoolValue(pool.Owned))
}

func (m *model) setClient(admin *ceph.Admin, key string, caps map[string]string) {
	m.ID, m.UserID = m.Name, m.Name
	m.Key, m.Caps = types.StringValue(key), kit.StringMap(caps)
	m.FSID, m.Monitors, m.PublicNetworks = types.StringValue(admin.FSID), kit.StringList(admin.Monitors), kit.StringList(admin.PublicNetworks)
}

// render works out helm_values and manifests from the other attributes.
func (m *model) render(ctx context.Context) error {
	if !kit.FullyKnown(ctx, m.StorageClass, m.Namespace) {
		m.HelmValues, m.Manifests = types.StringUnknown(), types.MapUnknown(types.StringType)
		return nil
	}
	options := m.StorageClass.Attributes()
	csi := ceph.CSI{
		FSID: m.FSID.ValueString(), Pool: m.Pool.Name.ValueString(), UserID: m.Name.ValueString(), Key: m.Key.ValueString(),
		Namespace: m.Namespace.ValueString(), Monitors: kit.Strings(m.Monitors.Elements()),
		Class: ceph.StorageClass{
			Name: cmp.Or(kit.StringOf(options["name"]), "ceph-rbd"), FSType: cmp.Or(kit.StringOf(options["fstype"]), "ext4"),
			ReclaimPolicy: cmp.Or(kit.StringOf(options["reclaim_policy"]), "Delete"), Default: types.BoolValue(true).Equal(options["default"]),
		},
	}
	values, err := csi.HelmValues()
	if err != nil {
		return err
	}
	manifests, err := csi.Manifests()
	m.HelmValues, m.Manifests = types.StringValue(values), kit.StringMap(manifests)
	return err
}
