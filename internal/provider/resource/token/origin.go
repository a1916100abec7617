package token

import (
	"context"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/token"
)

// Seek goes by the owner in the user's mark.
func (r *tokenResource) Seek(ctx context.Context, stored lifecycle.Stored) (connection.Evidence, error) {
	m := r.load(ctx, stored.State, stored.Diags)
	api, err := r.Connections.Proxmox()
	if err != nil {
		return connection.Unsure, err
	}
	own, found, err := token.Holds(ctx, api, m.spec(r.addon), loadHeld(ctx, stored.Private, m, stored.Diags))
	return connection.Weigh(own, found), err
}
