package template

import (
	"context"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/template"
)

// Seek goes by the owner in the copies' marks.
func (r *templateResource) Seek(ctx context.Context, stored lifecycle.Stored) (connection.Evidence, error) {
	var m model
	stored.Diags.Append(stored.State.Get(ctx, &m)...)
	api, err := r.Connections.Proxmox()
	if err != nil {
		return connection.Unsure, err
	}
	own, unseen, err := template.Held(ctx, api, m.state(ctx))
	return connection.Weigh(own, unseen), err
}
