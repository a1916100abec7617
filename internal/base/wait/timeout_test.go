package wait

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausedTimeIsNotCharged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := WithTimeout(t.Context(), time.Minute, "timeouts.create")
		defer cancel()
		start := time.Now()
		time.Sleep(20 * time.Second)
		outer, inner := PauseTimeout(ctx), PauseTimeout(ctx)
		inner()
		time.Sleep(time.Hour)
		outer()
		<-ctx.Done()
		if got := time.Since(start); got != time.Hour+time.Minute {
			t.Errorf("ended after %s", got)
		}
		cause := context.Cause(ctx)
		if !errors.Is(cause, context.DeadlineExceeded) || !strings.Contains(cause.Error(), "timeouts.create") {
			t.Errorf("cause is %v", cause)
		}
	})
}
