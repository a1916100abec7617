package problem

import (
	"context"
	"slices"
	"sync"
)

// Warnings gathers what one operation has to say besides its result. It travels in the context
// because warnings arise deep down, in a task's log for one, and on paths that succeed.
type Warnings struct {
	mu   sync.Mutex
	list []*Problem
}

type warningsKey struct{}

// Collect returns a context in which Warn adds to the returned Warnings.
func Collect(ctx context.Context) (context.Context, *Warnings) {
	w := &Warnings{}
	return context.WithValue(ctx, warningsKey{}, w), w
}

// Warn records p once, if the context collects warnings.
func Warn(ctx context.Context, p *Problem) {
	w, ok := ctx.Value(warningsKey{}).(*Warnings)
	if !ok {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	same := func(q *Problem) bool { return q.Summary == p.Summary && q.Detail == p.Detail }
	if !slices.ContainsFunc(w.list, same) {
		w.list = append(w.list, p)
	}
}

// List returns the warnings in the order they arose.
func (w *Warnings) List() []*Problem {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.list)
}
