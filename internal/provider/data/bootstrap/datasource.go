// Package bootstrap is the data source pve_k8s_bootstrap.
package bootstrap

import (
	"context"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/provider/kit"
)

const summary = "Cannot render the bootstrap"

type dataSource struct{}

var _ datasource.DataSourceWithValidateConfig = (*dataSource)(nil)

// New returns pve_k8s_bootstrap.
func New() datasource.DataSource { return &dataSource{} }

func (*dataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_k8s_bootstrap"
}

// ValidateConfig checks what is known. A new cluster's secrets are not, so Read waits for the apply.
func (*dataSource) ValidateConfig(ctx context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	var config types.Object
	unknown, diags := kit.GetPartial(ctx, req.Config, &config)
	if resp.Diagnostics.Append(diags...); diags.HasError() {
		return
	}
	spec, diags := readSpec(ctx, config)
	if resp.Diagnostics.Append(diags...); !diags.HasError() {
		resp.Diagnostics.Append(kit.Diagnose(summary, firstboot.Check(ctx, spec, unknown))...)
	}
}

// Read sets only the outputs, since the state starts as a copy of the configuration.
func (*dataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var config types.Object
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	spec, diags := readSpec(ctx, config)
	if resp.Diagnostics.Append(diags...); diags.HasError() {
		return
	}
	out, err := firstboot.Render(spec)
	if resp.Diagnostics.Append(kit.Diagnose(summary, err)...); err != nil {
		return
	}
	for name, value := range outputs(spec.Distribution, out) {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root(name), value)...)
	}
}
