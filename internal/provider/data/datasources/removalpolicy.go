package datasources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type removalPolicySource struct{ connected }

// NewRemovalPolicy returns pve_k8s_removal_policy.
func NewRemovalPolicy() datasource.DataSource { return &removalPolicySource{} }

type removalPolicyModel struct {
	Cluster            string     `tfsdk:"cluster"`
	DeleteLocalVolumes types.Bool `tfsdk:"delete_local_volumes"`
}

func (*removalPolicySource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_k8s_removal_policy"
}

func (*removalPolicySource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Speaks for the nodes that an edit takes out of the configuration, which otherwise have only the `drain` last applied. " +
			"With it, the edit that removes a node can also allow the loss of its local volumes. Name it in the nodes' `depends_on`, as the cluster module does. " +
			"It asks nothing of Proxmox or Kubernetes. See [local volumes](../guides/removing-nodes.md#local-volumes).",
		Attributes: map[string]schema.Attribute{
			"cluster": schema.StringAttribute{Required: true, MarkdownDescription: "The `cluster` of those nodes. Where two policies for one cluster differ, neither counts."},
			"delete_local_volumes": schema.BoolAttribute{
				Optional: true, MarkdownDescription: "Takes the place of `drain.delete_local_volumes` for those nodes. Defaults to `false`.",
			},
		},
	}
}

func (d *removalPolicySource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m removalPolicyModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	d.connections.Forecast().NotePolicy(m.Cluster, m.DeleteLocalVolumes.ValueBool())
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}
