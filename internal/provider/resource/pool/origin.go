package pool

import (
	"context"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// Seek finds no proof, since a pool has only its name.
func (r *poolResource) Seek(ctx context.Context, stored lifecycle.Stored) (connection.Evidence, error) {
	var m model
	stored.Diags.Append(stored.State.Get(ctx, &m)...)
	api, err := r.Connections.Proxmox()
	if err != nil {
		return connection.Unsure, err
	}
	pool, err := api.Pool(ctx, m.Name.ValueString())
	return connection.Weigh(false, pool != nil), err
}
