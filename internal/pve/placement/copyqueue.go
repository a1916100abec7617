package placement

import (
	"cmp"
	"context"
	"sync"

	"terraform-provider-pve/internal/base/cache"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

// Proxmox holds a storage's lock while it allocates a disk, not while it copies, and gives each task
// ten seconds to get it. So a storage that keeps up takes as many copies as the CLI starts, and one
// that does not says so by that timeout.
const (
	defaultCopiesPerStorage = 10
	fewestCopiesPerStorage  = 2
)

// copyQueue bounds the clones and migrations that write to one storage at a time.
type copyQueue struct {
	running chan struct{}

	mu    sync.Mutex
	bound int
	// surplus is how many turns are still to be withdrawn as they end.
	surplus int
}

// Enter waits for a turn to copy onto a storage. The wait is not charged to a timeout.
func (qs *CopyQueues) Enter(ctx context.Context, storage proxmox.Storage, host string) (*copyQueue, error) {
	key := storage.Name
	if !storage.Shared {
		key += "@" + host
	}
	queue, err := qs.byStorage.Get(ctx, key, func() (*copyQueue, error) {
		bound := cmp.Or(qs.Limit, defaultCopiesPerStorage)
		return &copyQueue{running: make(chan struct{}, bound), bound: bound}, nil
	})
	if err != nil {
		return nil, err
	}
	defer wait.PauseTimeout(ctx)()
	select {
	case queue.running <- struct{}{}:
		return queue, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Leave ends a turn.
func (q *copyQueue) Leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.surplus > 0 {
		q.surplus--
		return
	}
	<-q.running
}

// Narrow halves the bound for the rest of the run.
func (q *copyQueue) Narrow() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for next := max(q.bound/2, fewestCopiesPerStorage); q.bound > next; q.bound-- {
		select {
		case q.running <- struct{}{}:
		default:
			q.surplus++
		}
	}
}

// CopyQueues has a queue for each storage that this run copies disks onto.
type CopyQueues struct {
	// Limit is how many copies may write to one storage at a time. Zero means the default.
	Limit     int
	byStorage cache.Answers[string, *copyQueue]
}
