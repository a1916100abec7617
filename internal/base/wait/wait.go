// Package wait polls for conditions, sleeps and takes locks until a context ends, and has timeouts whose clock stops
// while an operation waits for its turn.
package wait

import (
	"context"
	"errors"
	"fmt"
	"sync"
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
		if err := Sleep(ctx, delay()); err != nil {
			return err
		}
	}
}

// Sleep waits for a time. If ctx ends first, it returns the context's cause.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}

// Acquire takes a place in a channel that serves as a lock or a semaphore. If ctx ends first, it returns the
// context's cause, and there is nothing to release.
func Acquire(ctx context.Context, places chan struct{}) (release func(), err error) {
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

type clock struct {
	mu     sync.Mutex
	timer  *time.Timer
	left   time.Duration
	since  time.Time
	pauses int
}

type clockKey struct{}

// WithTimeout returns a context that ends after limit of unpaused time. Its cause names the attribute
// that sets the limit, and is a context.DeadlineExceeded.
func WithTimeout(ctx context.Context, limit time.Duration, attribute string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &clock{left: limit, since: time.Now()}
	c.timer = time.AfterFunc(limit, func() { cancel(timeoutError{limit, attribute}) })
	return context.WithValue(ctx, clockKey{}, c), func() {
		c.timer.Stop()
		cancel(nil)
	}
}

// PauseTimeout stops the context's clock, if it has one, until resume is called.
func PauseTimeout(ctx context.Context) (resume func()) {
	c, ok := ctx.Value(clockKey{}).(*clock)
	if !ok {
		return func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses++; c.pauses == 1 {
		c.timer.Stop()
		c.left -= time.Since(c.since)
	}
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.pauses--; c.pauses == 0 {
			c.since = time.Now()
			c.timer.Reset(c.left)
		}
	})
}

type timeoutError struct {
	limit     time.Duration
	attribute string
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("timed out after %s (%s sets the limit)", e.limit, e.attribute)
}

func (timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }

// ForCleanup gives tidying up a limit of its own, and a few seconds after Ctrl-C or a timeout.
func ForCleanup(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	own, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(5*time.Second, cancel) })
	return own, func() {
		stop()
		cancel()
	}
}
