package token

import (
	"cmp"
	"context"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/token"
)

// warnOfUnseenNodes does not fail, since the same apply may be about to move them into the pool.
func (r *tokenResource) warnOfUnseenNodes(ctx context.Context, m *model) {
	unseen, err := r.unseenNodes(ctx, m)
	if err != nil {
		problem.Warn(ctx, problem.New("Cannot tell whether "+m.title()+" sees every node", "%w", err))
	} else if len(unseen) > 0 {
		problem.Warn(ctx, problem.At("pool", "Some nodes are hidden from "+m.title(),
			"It does not see %s. The cloud controller manager deletes the Node of a VM that it cannot see, and the CSI driver "+
				"cannot attach volumes to it. Put those VMs in the pool before the add-on gets this token.", strings.Join(unseen, ", ")))
	}
}

func (r *tokenResource) unseenNodes(ctx context.Context, m *model) ([]string, error) {
	nodes, err := r.clusterNodes(ctx, m)
	if err != nil || len(nodes) == 0 {
		return nil, err
	}
	if r.addon == token.CSI { // It is meant not to see every node, and a new one is granted only after its clone.
		if m.Pool.IsNull() || m.Replication.ValueBool() {
			return nil, nil
		}
		return token.NodesOutsidePool(ctx, r.API, m.Pool.ValueString(), nodes)
	}
	addon, err := r.API.WithToken(m.TokenID.ValueString(), m.TokenSecret.ValueString())
	if err != nil {
		return nil, err
	}
	return token.HiddenNodes(ctx, addon, nodes)
}

// narrowsToPool tells whether an update may hide VMs. With replication the token sees them all, and
// an earlier pool stays granted while it holds nodes.
func (m *model) narrowsToPool(prior *model) bool {
	return !m.Pool.IsNull() && !m.Replication.ValueBool() && (prior.Pool.IsNull() || prior.Replication.ValueBool())
}

// warnOfNodesOutsidePool does not fail, since the same plan may be about to move them into the pool.
func (r *tokenResource) warnOfNodesOutsidePool(ctx context.Context, m *model) {
	var outside []string
	nodes, err := r.clusterNodes(ctx, m)
	if err == nil {
		outside, err = token.NodesOutsidePool(ctx, r.API, m.Pool.ValueString(), nodes)
	}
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

func (r *tokenResource) clusterNodes(ctx context.Context, m *model) (nodes []token.NodeVM, err error) {
	members, _, err := r.Nodes.Members.List(ctx, mark.Cluster{Name: cmp.Or(m.NodeCluster.ValueString(), m.Cluster.ValueString())})
	for _, member := range members {
		nodes = append(nodes, token.NodeVM{ID: member.ID, Name: member.Name, ControlPlane: member.Role == mark.ControlPlane})
	}
	return nodes, err
}
