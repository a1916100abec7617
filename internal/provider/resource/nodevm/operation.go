package nodevm

import (
	"cmp"
	"context"
	"time"

	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
)

// operation is all that a create or an update works with.
type operation struct {
	nodes  *node.Service
	region string
	spec   spec.Node
	access members.Access
}

// prepare reads the configuration and not the plan, which has neither the write-only values nor
// a way to tell a size that was asked for from one that was found.
func (r *nodeResource) prepare(ctx context.Context, config model, limit time.Duration) (op operation, err error) {
	if op.spec, err = config.spec(); err != nil {
		return op, err
	}
	if op.nodes, op.region, err = r.Connections.NodesInRegion(ctx); err != nil {
		return op, err
	}
	op.access, err = config.access(ctx, r.Connections)
	op.access.Timeout = limit
	return op, err
}

func (m model) access(ctx context.Context, connections *connection.Set) (members.Access, error) {
	return connections.ClusterAccess(ctx, m.Cluster.ValueString(), m.Kubernetes, m.Etcd, m.Drain)
}

// defaultRollTimeout is a timeout that outlasts the drain's, whose error names the pods.
func (m model) defaultRollTimeout(ctx context.Context) time.Duration {
	drain, _ := kubeattr.Drain(ctx, m.Drain) // It has been validated.
	return drain.Timeout + afterDrain
}

// beginCall lets the nodes at the gate know that this one's call has a slot, and when it has returned.
func (r *nodeResource) beginCall(m model) (end func(last bool)) {
	gate, name := r.Connections.Queues().For(m.Cluster.ValueString()), cmp.Or(m.NodeName.ValueString(), m.Name.ValueString())
	gate.CallBegun(name)
	return func(last bool) { gate.CallEnded(name, last) }
}
