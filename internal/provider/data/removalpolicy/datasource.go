// Package removalpolicy is the data source pve_k8s_removal_policy.
package removalpolicy

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

type source struct{ lifecycle.DataSource }

func New() datasource.DataSource { return &source{lifecycle.DataSource{Name: "k8s_removal_policy"}} }

type model struct {
	Cluster            string     `tfsdk:"cluster"`
	DeleteLocalVolumes types.Bool `tfsdk:"delete_local_volumes"`
}

func (*source) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Speaks for the nodes that an edit takes out of the configuration, which otherwise have only the `drain` last applied. " +
			"With it, the edit that removes a node can also allow the loss of its local volumes. Name it in the nodes' `depends_on`, as the cluster module does. " +
			"It asks nothing of Proxmox or Kubernetes. See [local volumes](../guides/removing-nodes.md#local-volumes).",
		Attributes: map[string]schema.Attribute{
			"cluster":              kit.Required.String("The `cluster` of those nodes. Where two policies for one cluster differ, neither counts."),
			"delete_local_volumes": kit.Optional.Bool("Takes the place of `drain.delete_local_volumes` for those nodes. Defaults to `false`."),
		},
	}
}

func (d *source) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	d.Connections.Forecast().NotePolicy(m.Cluster, m.DeleteLocalVolumes.ValueBool())
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}
