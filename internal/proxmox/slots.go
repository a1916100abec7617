package proxmox

import (
	"context"
	"sync"
)

// A host has three API workers. Reads are quick, so their bound only matters above Terraform's
// default parallelism. A write can hold a worker for ten seconds while it waits for a lock.
const (
	readsPerHost  = 10
	writesPerHost = 4
)

// slots bounds the requests in flight to each host.
type slots struct {
	queues sync.Map // queue to chan struct{}
}

type queue struct {
	host string
	read bool
}

func (s *slots) take(ctx context.Context, r request) (release func(), err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	size := writesPerHost
	if r.isRead() {
		size = readsPerHost
	}
	stored, _ := s.queues.LoadOrStore(queue{r.host(), r.isRead()}, make(chan struct{}, size))
	taken := stored.(chan struct{})
	select {
	case taken <- struct{}{}:
		return func() { <-taken }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
