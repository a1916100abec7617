package nodecleanup

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// Seek goes by the VM's UUID.
func (r *Resource) Seek(ctx context.Context, stored lifecycle.Stored) (connection.Evidence, error) {
	var m model
	stored.Diags.Append(stored.State.Get(ctx, &m)...)
	nodes, err := r.Connections.Nodes()
	if err != nil {
		return connection.Unsure, err
	}
	own, unseen, err := nodes.HoldsAny(ctx, map[int]string{m.vmID(): m.VMUUID.ValueString()})
	return connection.Weigh(own, unseen), err
}

// InProxmox is false for a cleanup that knows of no VM.
func (*Resource) InProxmox(ctx context.Context, state tfsdk.State) bool {
	var m model
	return !state.Get(ctx, &m).HasError() && m.hasVM()
}
