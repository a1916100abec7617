// Package wait polls for conditions, and has timeouts whose clock stops while an operation waits for its turn.
package wait

import (
	"context"
	"errors"
	"time"
)

const (
	firstDelay   = 50 * time.Millisecond
	longestDelay = time.Second
)

// Until asks done at once, then at growing intervals, until it answers true or fails. When ctx
// ends first, also in the middle of a question, it returns the context's cause.
func Until(ctx context.Context, done func(context.Context) (bool, error)) error {
	var delay time.Duration
	return poll(ctx, done, func() time.Duration {
		delay = bounded(delay * 3 / 2)
		return delay
	})
}

// UntilExpected is Until for a cheap question whose late answer holds other work up. It closes in on the
// time that the wait is expected to take, which may be zero, and then asks often enough to be late
// by about an eighth of the excess.
func UntilExpected(ctx context.Context, expected time.Duration, done func(context.Context) (bool, error)) error {
	due := time.Now().Add(expected)
	return poll(ctx, done, func() time.Duration { return bounded(max(time.Until(due)/2, time.Since(due)/8)) })
}

func bounded(delay time.Duration) time.Duration { return min(max(delay, firstDelay), longestDelay) }

func poll(ctx context.Context, done func(context.Context) (bool, error), delay func() time.Duration) error {
	for {
		finished, err := done(ctx)
		if err != nil && errors.Is(err, ctx.Err()) {
			return context.Cause(ctx)
		}
		if err != nil || finished {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(delay()):
		}
	}
}
