package token

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/node"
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
	members, err := r.clusterNodes(ctx, m)
	if err != nil || len(members) == 0 {
		return nil, err
	}
	if r.addon == addons.CSI { // It is meant not to see every node, and a new one is granted only after its clone.
		if m.Pool.IsNull() || m.Replication.ValueBool() {
			return nil, nil
		}
		return r.nodesOutsidePool(ctx, api, m)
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

// narrowsToPool tells whether an update may hide VMs. With replication the token sees them all, and
// an earlier pool stays granted while it holds nodes.
func (m *model) narrowsToPool(prior *model) bool {
	return !m.Pool.IsNull() && !m.Replication.ValueBool() && (prior.Pool.IsNull() || prior.Replication.ValueBool())
}

// warnOfNodesOutsidePool does not fail, since the same plan may be about to move them into the pool.
func (r *tokenResource) warnOfNodesOutsidePool(ctx context.Context, api *proxmox.Client, m *model) {
	outside, err := r.nodesOutsidePool(ctx, api, m)
	if err != nil {
		problem.Warn(ctx, problem.At("pool", "Cannot tell whether "+m.title()+" will see every node",
			"%w. The change takes effect at once on the secret in use, so check that every node's VM is in the pool.", err))
		return
	}
	if len(outside) == 0 {
		return
	}
	finding := "The pool " + m.Pool.ValueString() + " does not hold "
	if m.Pool.IsUnknown() {
		finding = "The pool is not known until the apply, and may not hold "
	}
	problem.Warn(ctx, problem.At("pool", "This change may hide nodes from "+m.title(),
		"%s%s. The change takes effect at once on the secret in use. The cloud controller manager deletes the Node of a VM "+
			"that it cannot see, and the CSI driver cannot attach volumes to it. Put those VMs in the pool first; "+
			"if this plan moves them, make the token wait for them with depends_on.", finding, strings.Join(outside, ", ")))
}

// nodesOutsidePool takes a pool that is unknown, or yet to be made, for an empty one.
func (r *tokenResource) nodesOutsidePool(ctx context.Context, api *proxmox.Client, m *model) (outside []string, err error) {
	members, err := r.clusterNodes(ctx, m)
	if err != nil || len(members) == 0 {
		return nil, err
	}
	var pool *proxmox.Pool
	if !m.Pool.IsUnknown() {
		if pool, err = api.Pool(ctx, m.Pool.ValueString()); err != nil {
			return nil, err
		}
	}
	for _, member := range members {
		if pool == nil || !slices.ContainsFunc(pool.Members, func(in proxmox.PoolMember) bool { return int(in.VMID) == member.ID }) {
			outside = append(outside, fmt.Sprintf("%s (VM %d)", member.Name, member.ID))
		}
	}
	return outside, nil
}

func (r *tokenResource) clusterNodes(ctx context.Context, m *model) ([]node.Member, error) {
	nodes, err := r.Connections.Nodes()
	if err != nil {
		return nil, err
	}
	members, _, err := nodes.Members(ctx, cmp.Or(m.NodeCluster.ValueString(), m.Cluster.ValueString()))
	return members, err
}
