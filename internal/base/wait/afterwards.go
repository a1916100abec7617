package wait

import (
	"context"
	"time"
)

// ForCleanup gives tidying up a limit of its own, and a few seconds after Ctrl-C or a timeout.
func ForCleanup(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	own, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(5*time.Second, cancel) })
	return own, func() {
		stop()
		cancel()
	}
}
