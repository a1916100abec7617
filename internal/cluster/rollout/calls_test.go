package rollout_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"terraform-provider-pve/internal/cluster/rollout"
)

// stoppedPeer is a cluster without Kubernetes access, in which w-2 is stopped until running is closed.
func stoppedPeer(running chan struct{}) rollout.Cluster {
	return rollout.Cluster{Gate: new(rollout.Gates).Gate("test"), VMs: func(context.Context) ([]rollout.Peer, error) {
		peers := []rollout.Peer{{Node: rollout.Node{Name: "w-1"}}, {Node: rollout.Node{Name: "w-2"}}}
		select {
		case <-running:
		default:
			peers[1].Trouble, peers[1].Off = "its VM is stopped", true
		}
		return peers, nil
	}}
}

func TestACallThatIsDueIsWaitedForUntilItIsOverOrNeverComes(t *testing.T) {
	roll := rollout.Roll{Node: rollout.Node{Name: "w-1"}}
	synctest.Test(t, func(t *testing.T) {
		running := make(chan struct{})
		c := stoppedPeer(running)
		go func() {
			time.Sleep(50 * time.Second)
			c.Gate.CallBegun("w-2")
			started := c.Creating(t.Context(), "w-2")
			time.Sleep(time.Hour)
			close(running)
			started(nil)
			c.Gate.CallEnded("w-2", true)
		}()
		if _, err := c.Enter(t.Context(), roll); err != nil {
			t.Error(err)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		c := stoppedPeer(nil)
		_, err := c.Enter(t.Context(), roll)
		wantText(t, err, "w-1 cannot go down while w-2 is")

		// The next waiter need not find that out again.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = c.Enter(ctx, roll)
		wantText(t, err, "w-1 cannot go down while w-2 is")
	})
}

func TestMaxUnavailableWorkersAreLetInAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := rollout.Cluster{Gate: new(rollout.Gates).Gate("test")}
		var inTurn atomic.Int32
		var workers sync.WaitGroup
		for _, name := range []string{"w-1", "w-2", "w-3", "w-4", "w-5"} {
			workers.Go(func() {
				turn, err := c.Enter(t.Context(), rollout.Roll{Node: rollout.Node{Name: name}, MaxUnavailable: 2})
				if err != nil {
					t.Error(err)
					return
				}
				inTurn.Add(1)
				time.Sleep(time.Minute)
				inTurn.Add(-1)
				turn.Leave(t.Context(), nil)
			})
		}
		time.Sleep(30 * time.Second)
		for _, want := range []int32{2, 2, 1} {
			if got := inTurn.Load(); got != want {
				t.Errorf("%d workers are in their turn, want %d", got, want)
			}
			time.Sleep(time.Minute)
		}
		workers.Wait()
	})
}
