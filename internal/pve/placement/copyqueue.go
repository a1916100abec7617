package placement

import (
	"cmp"
	"context"
	"sync"

	"terraform-provider-pve/internal/base/cache"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

// CopyQueues has a queue for each storage that this run copies disks onto.
type CopyQueues struct {
	// Limit is how many copies may write to one storage at a time. Zero means the default.
	Limit     int
	byStorage cache.Answers[string, *copyQueue]
}

// Proxmox holds a storage's lock while it allocates a disk, not while it copies, and gives each task
// ten seconds to get it. So a storage that keeps up takes as many copies as Terraform starts, and one
// that is overloaded shows it by that timeout.
const (
	defaultCopiesPerStorage = 10
	fewestCopiesPerStorage  = 2
)

// copyQueue bounds the clones and migrations that write to one storage at a time.
type copyQueue struct {
	running chan struct{}

	mu    sync.Mutex
	bound int
	// surplus is how many of the running copies keep their place when they end, to bring the bound down.
	surplus int
}

// Enter waits until a copy onto a storage may start. The wait does not count against the resource's timeout.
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
	if _, err := wait.Acquire(ctx, queue.running); err != nil { // Leave gives the place back.
		return nil, err
	}
	return queue, nil
}

// Leave tells that a copy has ended.
func (q *copyQueue) Leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.surplus > 0 {
		q.surplus--
		return
	}
	<-q.running
}

// Narrow halves the bound for the rest of the run, after Proxmox has timed out on the storage's lock.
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
