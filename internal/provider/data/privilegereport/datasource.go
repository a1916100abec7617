// Package privilegereport is the data source pve_privilege_report.
package privilegereport

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

type source struct{ lifecycle.DataSource }

func New() datasource.DataSource { return &source{lifecycle.DataSource{Name: "privilege_report"}} }

type model struct {
	Phase      string                       `tfsdk:"phase"`
	After      types.Int64                  `tfsdk:"after"`
	InputNames map[string]map[string]string `tfsdk:"input_names"`
	Passed     types.Bool                   `tfsdk:"passed"`
	Message    *string                      `tfsdk:"message"`
}

func (*source) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Gathers the privileges and storage content types that many resources lack into one message. Terraform plans nothing " +
			"that depends on a resource with an error, so without it each step of a chain takes a plan of its own. It comes as a pair, and " +
			"the cluster module has one. Between the two, such an error is only a warning, and it is for a precondition to raise `message`. " +
			"The second also lists the outdated nodes in one warning. See [privileges](../guides/privileges.md#without-the-module).",
		Attributes: map[string]schema.Attribute{
			"phase": kit.Required.String("`begin` for the one that the resources name in `depends_on`, and `end` for the one that follows them.",
				stringvalidator.OneOf("begin", "end")),
			"after": kit.Optional.Int64("For `end`: any number that is known at plan and worked out from the resources, such as their count. " +
				"Pass it through a local value, since naming a resource here or in `depends_on` would put off the read until apply. Defaults to none."),
			"input_names": kit.Optional.Map(types.MapType{ElemType: types.StringType}, "For the cluster module's `begin`: which of its inputs each attribute "+
				"comes from, so that errors name the input. Defaults to none."),
			"passed":  kit.Computed.Bool("Whether nothing is missing. Always true for `begin`."),
			"message": kit.Computed.String("What is missing, with the `pveum` and `pvesm` commands that add it. Empty if `passed`."),
		},
	}
}

func (d *source) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	var message string
	if m.Phase == "begin" {
		d.Connections.BeginReport()
		d.Connections.SetInputNames(m.InputNames)
	} else {
		ctx, flush := kit.CollectWarnings(ctx, &resp.Diagnostics)
		defer flush()
		message = d.Connections.EndReport(ctx)
	}
	m.Passed, m.Message = types.BoolValue(message == ""), &message
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}
