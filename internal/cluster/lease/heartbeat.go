package lease

import (
	"context"
	"time"
)

const (
	// duration is how long the Lease, or a cordon that is renewed, outlasts its run.
	duration      = 15 * time.Second
	renewInterval = duration / 5
)

// Heartbeat follows a value that another run keeps changing. It goes by our own clock, since clocks differ.
type Heartbeat struct {
	value string
	since time.Time
}

// Stopped takes the value as just read, and reports whether it has been the same for too long.
func (h *Heartbeat) Stopped(value string) bool {
	if value != h.value {
		h.value, h.since = value, time.Now()
	}
	return time.Since(h.since) >= duration
}

// KeepRenewing calls renew until stop, after Ctrl-C too. A renewal that fails is made good by the next.
func KeepRenewing(ctx context.Context, renew func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(renewInterval):
				_ = renew(ctx)
			}
		}
	}()
	return func() {
		cancel()
		<-ended
	}
}
