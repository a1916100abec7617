// Package poll waits for a condition without ever sleeping a fixed time.
package poll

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
	for delay := firstDelay; ; delay = min(delay*3/2, longestDelay) {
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
		case <-time.After(delay):
		}
	}
}
