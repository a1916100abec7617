package cephclient

import (
	"context"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// Seek takes the client's key for proof, which only SSH can read.
func (r *clientResource) Seek(ctx context.Context, stored lifecycle.Stored) (connection.Evidence, error) {
	var m model
	stored.Diags.Append(stored.State.Get(ctx, &m)...)
	cluster, err := r.cluster(ctx)
	if err != nil {
		return connection.Unsure, nil // The call that follows explains it.
	}
	admin, err := r.logIn(ctx, cluster)
	if err != nil {
		return connection.Unsure, nil // A refresh does without SSH, and takes nothing for gone then.
	}
	client, err := admin.Client(ctx, m.Name.ValueString())
	return connection.Weigh(client != nil && client.Key == m.Key.ValueString(), m.Key.IsNull()), err
}
