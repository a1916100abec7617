package nodevm

import (
	"context"

	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// Seek goes by the VM's UUID, or by those of its cluster's other VMs.
func (r *nodeResource) Seek(ctx context.Context, stored lifecycle.Stored) (connection.Evidence, error) {
	var state model
	stored.Diags.Append(state.load(ctx, stored.State.Raw)...)
	nodes, err := r.Connections.Nodes()
	if err != nil {
		return connection.Unsure, err
	}
	client, _ := r.Connections.Kubernetes(ctx, state.Kubernetes) // It only adds evidence.
	own, unseen, err := nodes.Holds(ctx, state.node(node.Record{}), client, fieldsOf(state.Kubernetes).text("kubeconfig") != "")
	return connection.Weigh(own, unseen), err
}
