package rollout_test

import (
	"context"
	"testing"

	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/queue"
	"terraform-provider-pve/internal/cluster/rollout"
)

func TestANodeOnADeadHostBlocksARollUnderItsPredecessorsNameToo(t *testing.T) {
	t.Parallel()
	c := start(t)
	m := c.boot("w-1")
	c.Stop(c.Boot("w-2"))
	cluster := rollout.Cluster{Queue: new(queue.Set).For("test"), Client: c.client, VMs: func(context.Context) ([]health.Peer, error) {
		return []health.Peer{{Identity: m.node()}, {Identity: kubenode.Identity{Name: "predecessor"}, HostDown: true, WhyDown: "its host is down"}}, nil
	}}
	turn, err := cluster.Acquire(t.Context(), rollout.Roll{Node: m.node()})
	if err == nil {
		turn.Release(t.Context(), nil)
	}
	wantText(t, err, "w-1 cannot go down while w-2 is")
}
