package rollout

import (
	"context"
	"time"
)

const (
	// leaseDuration is how long the Lease, or a cordon that is renewed, outlasts its run.
	leaseDuration = 15 * time.Second
	renewEach     = leaseDuration / 5
)

// heartbeat follows a value that another run keeps changing. It goes by our own clock, since clocks differ.
type heartbeat struct {
	value string
	since time.Time
}

// stopped takes the value as just read.
func (h *heartbeat) stopped(value string) bool {
	if value != h.value {
		h.value, h.since = value, time.Now()
	}
	return time.Since(h.since) >= leaseDuration
}

// keepRenewing calls renew until stop, after Ctrl-C too. A renewal that fails is made good by the next.
func keepRenewing(ctx context.Context, renew func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(renewEach):
				_ = renew(ctx)
			}
		}
	}()
	return func() {
		cancel()
		<-ended
	}
}
