// Package bootstrap is the data source pve_k8s_bootstrap.
package bootstrap

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"terraform-provider-pve/internal/distro/bootstrap"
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
	var m model
	unknown, diags := kit.GetPartial(ctx, req.Config, &m)
	if resp.Diagnostics.Append(diags...); !diags.HasError() {
		resp.Diagnostics.Append(kit.Diagnose(summary, bootstrap.Check(ctx, m.spec(), unknown))...)
	}
}

func (*dataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	out, err := bootstrap.Render(m.spec())
	if resp.Diagnostics.Append(kit.Diagnose(summary, err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(out))...)
	}
}
