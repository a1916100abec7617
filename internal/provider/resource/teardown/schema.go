package teardown

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/pve/mark"
)

type model struct {
	Cluster    types.String `tfsdk:"cluster"`
	ClusterID  types.String `tfsdk:"cluster_id"`
	Kubernetes types.Object `tfsdk:"kubernetes"`
}

func (m model) cluster() mark.Cluster {
	return mark.Cluster{Name: m.Cluster.ValueString(), ID: m.ClusterID.ValueString()}
}

const description = "Tells the destroy of a whole cluster from that of some nodes. Destroying it declares a " +
	"[teardown](../guides/removing-nodes.md#destroying-a-whole-cluster): the nodes then wait neither for disruption budgets nor for an API server that is gone. " +
	"The teardown lasts across interrupted runs, until this resource is created again.\n\n" +
	"Let it refer to no node, and no node to it. `destroy -target` of a node then leaves it alone, and the node drains within its budgets. " +
	"Set `teardown = false` on the cluster's `pve_k8s_cluster`.\n\nIt has no import and needs none: create it."

func (*teardownResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: description,
		Attributes: kit.Attributes{
			"cluster": kit.Required.String("The `cluster` of the node VMs. Changing it touches no node.", kit.ClusterNameLength),
			"cluster_id": kit.Required.String("The `cluster_id` of the node VMs. Only VMs with this id are marked. Changing it touches no node.",
				kit.ClusterIDLength),
			"kubernetes": kubeattr.Attribute(),
		},
	}
}
