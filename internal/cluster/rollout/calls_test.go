package rollout_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/queue"
	"terraform-provider-pve/internal/cluster/rollout"
)

// stoppedPeer is a cluster without Kubernetes access, in which w-2 is stopped until running is closed.
func stoppedPeer(running chan struct{}) rollout.Cluster {
	return rollout.Cluster{Queue: new(queue.Set).For("test"), VMs: func(context.Context) ([]health.Peer, error) {
		peers := []health.Peer{{Identity: kubenode.Identity{Name: "w-1"}}, {Identity: kubenode.Identity{Name: "w-2"}}}
		select {
		case <-running:
		default:
			peers[1].WhyDown, peers[1].Off = "its VM is stopped", true
		}
		return peers, nil
	}}
}

func TestACallThatIsDueIsWaitedForUntilItIsOverOrNeverComes(t *testing.T) {
	roll := rollout.Roll{Node: kubenode.Identity{Name: "w-1"}}
	synctest.Test(t, func(t *testing.T) {
		running := make(chan struct{})
		c := stoppedPeer(running)
		go func() {
			time.Sleep(50 * time.Second)
			c.Queue.CallBegun("w-2")
			started := c.NoteStarting(t.Context(), "w-2")
			time.Sleep(time.Hour)
			close(running)
			started(nil)
			c.Queue.CallEnded("w-2", true)
		}()
		if _, err := c.Acquire(t.Context(), roll); err != nil {
			t.Error(err)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		c := stoppedPeer(nil)
		_, err := c.Acquire(t.Context(), roll)
		wantText(t, err, "w-1 cannot go down while w-2 is down")

		// The next waiter need not find that out again.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = c.Acquire(ctx, roll)
		wantText(t, err, "w-1 cannot go down while w-2 is down")
	})
}

func TestMaxUnavailableWorkersAreLetInAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := rollout.Cluster{Queue: new(queue.Set).For("test")}
		var admitted atomic.Int32
		var workers sync.WaitGroup
		for _, name := range []string{"w-1", "w-2", "w-3", "w-4", "w-5"} {
			workers.Go(func() {
				permit, err := c.Acquire(t.Context(), rollout.Roll{Node: kubenode.Identity{Name: name}, MaxUnavailable: 2})
				if err != nil {
					t.Error(err)
					return
				}
				admitted.Add(1)
				time.Sleep(time.Minute)
				admitted.Add(-1)
				permit.Release(t.Context(), nil)
			})
		}
		time.Sleep(30 * time.Second)
		for _, want := range []int32{2, 2, 1} {
			if got := admitted.Load(); got != want {
				t.Errorf("%d workers hold a permit, want %d", got, want)
			}
			time.Sleep(time.Minute)
		}
		workers.Wait()
	})
}
