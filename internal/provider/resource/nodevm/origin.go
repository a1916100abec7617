package nodevm

import (
	"context"

	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// Locate goes by the VM's UUID, or by those of its cluster's other VMs.
func (r *nodeResource) Locate(ctx context.Context, stored lifecycle.Stored) (proven, possible bool, err error) {
	var state model
	stored.Diags.Append(state.load(ctx, stored.State.Raw)...)
	client, _ := r.Connections.Kubernetes(ctx, state.Kubernetes) // It only adds evidence.
	return r.Nodes.Holds(ctx, state.node(node.Record{}), client, fieldsOf(state.Kubernetes).text("kubeconfig") != "")
}
