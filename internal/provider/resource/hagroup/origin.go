package hagroup

import (
	"context"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/ha"
)

// Seek goes by the claim in the HA resources' marks.
func (r *groupResource) Seek(ctx context.Context, stored lifecycle.Stored) (connection.Evidence, error) {
	var m model
	stored.Diags.Append(stored.State.Get(ctx, &m)...)
	api, err := r.Connections.Proxmox()
	if err != nil {
		return connection.Unsure, err
	}
	record := kit.LoadPrivate[ha.Record](ctx, stored.Private, recordKey, stored.Diags)
	found, err := ha.Held(ctx, api, m.Name.ValueString(), record.Claim)
	return connection.Weigh(found && record.Claim != "", found), err
}
