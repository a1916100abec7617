// Package talosconfig is the data source pve_talos_config.
package talosconfig

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"terraform-provider-pve/internal/distro/talos"
	"terraform-provider-pve/internal/provider/kit"
)

type source struct{}

// New returns the data source.
func New() datasource.DataSource { return source{} }

func (source) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_talos_config"
}

// ValidateConfig checks what is known. A new cluster's base is not, so Read waits for the apply.
func (source) ValidateConfig(ctx context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	var m model
	unknown, diags := kit.GetPartial(ctx, req.Config, &m)
	if resp.Diagnostics.Append(diags...); !diags.HasError() {
		resp.Diagnostics.Append(kit.Diagnose("Invalid Talos setting", talos.Check(m.Base, m.node(), unknown))...)
	}
}

func (source) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	rendered, err := talos.Render(m.Base, m.node())
	if resp.Diagnostics.Append(kit.Diagnose("Cannot render the Talos configuration of "+m.Hostname, err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(rendered))...)
	}
}
