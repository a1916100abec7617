package rollout_test

import (
	"context"
	"testing"

	"terraform-provider-pve/internal/cluster/rollout"
)

func TestANodeOnADeadHostBlocksARollUnderItsPredecessorsNameToo(t *testing.T) {
	t.Parallel()
	c := start(t)
	m := c.boot("w-1")
	c.Stop(c.Boot("w-2"))
	cluster := rollout.Cluster{Gate: new(rollout.Gates).Gate("test"), Client: c.client, VMs: func(context.Context) ([]rollout.Peer, error) {
		return []rollout.Peer{{Node: m.node()}, {Node: rollout.Node{Name: "predecessor"}, Unread: true, Trouble: "its host is down"}}, nil
	}}
	turn, err := cluster.Enter(t.Context(), rollout.Roll{Node: m.node()})
	if err == nil {
		turn.Leave(t.Context(), nil)
	}
	wantText(t, err, "w-1 cannot go down while w-2 is")
}
