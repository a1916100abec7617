package node

import (
	"context"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/boot"
	"terraform-provider-pve/internal/pve/mark"
)

// isHeld tells that the node has booted and joined, and waits only for the CCM, the CNI or the like.
func (r rolling) isHeld(ctx context.Context) bool {
	return r.cluster.StartupBlockers(ctx, r.subject.Node, r.machine.Roll().Prior).Any()
}

// notBack is the error for a wait that has timed out.
func (r rolling) notBack(ctx context.Context, kind mark.RollKind, why string, watch *boot.Watch, err error) error {
	name := r.node.Spec.Name
	if held := r.cluster.StartupBlockers(ctx, r.subject.Node, r.machine.Roll().Prior); held.Any() {
		return problem.New(name+" cannot run pods after its "+string(kind),
			"When the wait ended (%w), %s\n\nNo other node was taken down. Mend that and apply again: the roll goes on from this node, which need not be replaced. "+
				"If the cure is a resource that depends on the nodes, such as a Helm release, apply it once without rollout.", err, strings.TrimSpace(why+". "+held.DescribeAgents(ctx)))
	}
	return problem.New(name+" did not come back from its "+string(kind),
		"When the wait ended (%w), %s. No other node was taken down. Look at the serial console of VM %d; the next apply starts with this node.%s", err, why, r.node.ID, watch.LastReport())
}
