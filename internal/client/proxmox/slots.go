package proxmox

import (
	"context"
	"sync"
)

// A host has three API workers, and each does one thing at a time.
const (
	// Reads are quick, so their bound only matters above Terraform's default parallelism.
	readsPerHost = 10
	// A write can hold a worker for ten seconds while it waits for a lock.
	writesPerHost = 4
	// A guest agent that does not answer holds a worker for three seconds. One stays free for other calls.
	agentCallsPerHost = 2
	// The endpoint handles every upload itself, spends a second or two on one for another host, and
	// hangs up on an upload that has waited five. So uploads share their queues across hosts.
	smallUploads = 2
	// Images have their own queue, so that no seed waits minutes behind one.
	largeUploads = 1
	largeUpload  = 16 << 20
)

// slots bounds the requests in flight.
type slots struct {
	queues sync.Map // queue to chan struct{}
}

type queue struct {
	kind, host string
	size       int
}

func (r request) queue() queue {
	switch {
	case r.upload != nil && r.upload.size > largeUpload:
		return queue{"large upload", "", largeUploads}
	case r.upload != nil:
		return queue{"upload", "", smallUploads}
	case r.asksAgent():
		return queue{"agent", r.host(), agentCallsPerHost}
	case r.isRead():
		return queue{"read", r.host(), readsPerHost}
	}
	return queue{"write", r.host(), writesPerHost}
}

func (s *slots) take(ctx context.Context, r request) (release func(), err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	q := r.queue()
	stored, _ := s.queues.LoadOrStore(q, make(chan struct{}, q.size))
	taken := stored.(chan struct{})
	select {
	case taken <- struct{}{}:
		return func() { <-taken }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
