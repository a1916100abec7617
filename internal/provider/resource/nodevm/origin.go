package nodevm

import (
	"context"

	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// Locate goes by the VM's UUID, or by those of its cluster's other VMs.
func (r *nodeResource) Locate(ctx context.Context, stored lifecycle.Stored) (proven, possible bool, err error) {
	var prior model
	stored.Diags.Append(prior.load(ctx, stored.State.Raw)...)
	client, _ := r.Connections.Kubernetes(ctx, prior.Kubernetes) // It only adds evidence.
	return r.Nodes.Members.HasNodeVM(ctx, prior.node(state.Record{}), client, fieldsOf(prior.Kubernetes).text("kubeconfig") != "")
}
