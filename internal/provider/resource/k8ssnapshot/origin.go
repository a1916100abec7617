package k8ssnapshot

import (
	"context"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// Seek goes by the VMs' UUIDs.
func (r *Resource) Seek(ctx context.Context, stored lifecycle.Stored) (connection.Evidence, error) {
	var m model
	stored.Diags.Append(stored.State.Get(ctx, &m)...)
	nodes, err := r.Connections.Nodes()
	if err != nil {
		return connection.Unsure, err
	}
	own, unseen, err := nodes.HoldsAny(ctx, m.set().UUIDs)
	return connection.Weigh(own, unseen), err
}
