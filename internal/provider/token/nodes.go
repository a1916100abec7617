package token

import (
	"context"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/proxmox"
)

// warnOfUnseenNodes does not fail, since the same apply may be about to move them into the pool.
func (r *tokenResource) warnOfUnseenNodes(ctx context.Context, api *proxmox.Client, m *model) {
	unseen, err := r.unseenNodes(ctx, api, m)
	if err != nil {
		problem.Warn(ctx, problem.New("Cannot tell whether "+m.title()+" sees every node", "%w", err))
	} else if len(unseen) > 0 {
		problem.Warn(ctx, problem.At("pool", "Some nodes are hidden from "+m.title(),
			"It does not see %s. The cloud controller manager deletes the Node of a VM that it cannot see, and the CSI driver "+
				"cannot attach volumes to it. Put those VMs in the pool before the add-on gets this token.", strings.Join(unseen, ", ")))
	}
}

func (r *tokenResource) unseenNodes(ctx context.Context, api *proxmox.Client, m *model) (unseen []string, err error) {
	nodes, err := r.connections.Nodes()
	if err != nil {
		return nil, err
	}
	members, _, err := nodes.Members(ctx, m.Cluster.ValueString())
	if err != nil || len(members) == 0 {
		return nil, err
	}
	addon, err := api.WithToken(m.TokenID.ValueString(), m.TokenSecret.ValueString())
	if err != nil {
		return nil, err
	}
	listing, err := addon.Listing(ctx)
	if err != nil {
		return nil, err
	}
	for _, member := range members {
		if _, seen := listing.Guests[member.ID]; !seen {
			unseen = append(unseen, fmt.Sprintf("%s (VM %d)", member.Name, member.ID))
		}
	}
	return unseen, nil
}
