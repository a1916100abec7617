// Package talosconfig is the data source pve_talos_config.
package talosconfig

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/provider/diagnose"
	"terraform-provider-pve/internal/talos"
)

type source struct{}

// New returns the data source.
func New() datasource.DataSource { return source{} }

func (source) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_talos_config"
}

// ValidateConfig checks the settings at the first plan, when the base is unknown and so Read waits.
func (source) ValidateConfig(ctx context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	var base types.String
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("base"), &base)...); !base.IsUnknown() {
		return
	}
	known, err := tftypes.Transform(req.Config.Raw, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if at.Equal(tftypes.NewAttributePath().WithAttributeName("base")) {
			return tftypes.NewValue(tftypes.String, ""), nil
		}
		return value, nil
	})
	if req.Config.Raw = known; err != nil || !known.IsFullyKnown() {
		return
	}
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(diagnose.Error("Invalid Talos setting", m.node().Check())...)
	}
}

func (source) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	rendered, err := talos.Render(m.Base, m.node())
	if resp.Diagnostics.Append(diagnose.Error("Cannot render the Talos configuration of "+m.Hostname, err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(rendered))...)
	}
}
