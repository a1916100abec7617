// Package bootstrap is the data source pve_k8s_bootstrap.
package bootstrap

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/bootstrap"
	"terraform-provider-pve/internal/provider/diagnose"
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
	var unknown []string
	known, err := tftypes.Transform(req.Config.Raw, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if name, ok := at.LastStep().(tftypes.AttributeName); ok && len(at.Steps()) == 1 && !value.IsFullyKnown() {
			unknown = append(unknown, string(name))
			return tftypes.NewValue(value.Type(), nil), nil
		}
		return value, nil
	})
	if resp.Diagnostics.Append(diagnose.Error(summary, err)...); err != nil {
		return
	}
	req.Config.Raw = known
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	// Without these, taking an unknown value for an unset one would report a fault that is not there.
	needed := []string{"distribution", "role", "kubernetes_version", "pod_cidr", "service_cidr"}
	if m.Distribution.ValueString() == bootstrap.Custom {
		needed = []string{"user_data", "vendor_data"}
	}
	if !slices.ContainsFunc(needed, func(name string) bool { return slices.Contains(unknown, name) }) {
		resp.Diagnostics.Append(diagnose.Error(summary, bootstrap.Check(m.spec()))...)
	}
}

func (*dataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	out, err := bootstrap.Render(m.spec())
	if resp.Diagnostics.Append(diagnose.Error(summary, err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(out))...)
	}
}
