package node

import (
	"context"
	"slices"
)

// pendingUntaint stands in pending_changes while the mark says that the create failed although the
// node has registered. Unless the node is still tainted, that makes a plan update it.
const pendingUntaint = "failed_create"

func (n *Node) wasUntainted() bool { return slices.Contains(n.Pending, pendingUntaint) }

// failedCreate also knows the marks of 0.1.0, in which only a control plane's part tells of it.
func (m mark) failedCreate() bool {
	return m.Failed || !m.Unfinished && !m.Stopped && (m.Part == initialiser || m.Part == joiner)
}

// keepUntainted makes a node that the user has kept count as a member of its cluster, like any other.
func (u update) keepUntainted(ctx context.Context) error {
	if !u.untainted {
		return nil
	}
	return u.machine.remark(ctx, func(mk *mark) { mk.Part, mk.Failed = "", false })
}
