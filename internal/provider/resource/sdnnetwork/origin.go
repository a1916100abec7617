package sdnnetwork

import (
	"context"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// Seek finds no proof, since a network's mark has only its name.
func (r *networkResource) Seek(ctx context.Context, stored lifecycle.Stored) (connection.Evidence, error) {
	var m model
	stored.Diags.Append(stored.State.Get(ctx, &m)...)
	service, err := r.service()
	if err != nil {
		return connection.Unsure, err
	}
	network, err := service.Read(ctx, m.Name.ValueString())
	return connection.Weigh(false, network != nil), err
}
