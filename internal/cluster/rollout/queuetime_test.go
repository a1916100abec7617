package rollout_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/queue"
	"terraform-provider-pve/internal/cluster/rollout"
)

func TestTimeInTheQueueIsNotChargedToATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := rollout.Cluster{Queue: new(queue.Set).For("test")}
		var workers sync.WaitGroup
		for i := range 9 {
			workers.Go(func() {
				ctx, cancel := wait.WithTimeout(t.Context(), time.Minute, "timeouts.update")
				defer cancel()
				permit, err := c.Acquire(ctx, rollout.Roll{Node: kubenode.Identity{Name: fmt.Sprint("w-", i)}})
				if err != nil {
					t.Error(err)
					return
				}
				time.Sleep(50 * time.Second)
				if err := context.Cause(ctx); err != nil {
					t.Errorf("after a restart of 50 seconds, w-%d %v", i, err)
				}
				permit.Release(ctx, nil)
			})
		}
		workers.Wait()
	})
}
