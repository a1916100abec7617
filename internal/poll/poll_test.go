package poll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAsksAtOnceThenBacksOffToASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gaps []time.Duration
		last := time.Now()
		err := Until(t.Context(), func(context.Context) (bool, error) {
			gaps, last = append(gaps, time.Since(last)), time.Now()
			return len(gaps) == 20, nil
		})
		if err != nil || gaps[0] != 0 || gaps[1] != 50*time.Millisecond || gaps[19] != time.Second || !slices.IsSorted(gaps) {
			t.Fatalf("gaps %v, error %v", gaps, err)
		}
	})
}

func TestStopsAtTheFirstError(t *testing.T) {
	broken, asked := errors.New("broken"), 0
	err := Until(t.Context(), func(context.Context) (bool, error) { asked++; return false, broken })
	if !errors.Is(err, broken) || asked != 1 {
		t.Fatalf("asked %d times, error %v", asked, err)
	}
}

func TestReturnsTheCauseOfAnEndedContext(t *testing.T) {
	cause := errors.New("the create timeout ran out")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	for _, answer := range []error{nil, fmt.Errorf("asking: %w", ctx.Err())} {
		if err := Until(ctx, func(context.Context) (bool, error) { return false, answer }); !errors.Is(err, cause) {
			t.Errorf("after the answer %v: %v", answer, err)
		}
	}
}
