package wait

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

func TestAWaitIsFollowedCloselyWhateverWasExpected(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		expected, takes, late time.Duration
		questions             int
	}{
		{0, 2000 * ms, 250 * ms, 24},
		{2000 * ms, 2010 * ms, 50 * ms, 9},
		{time.Hour, 2500 * ms, time.Second, 4},
		{0, time.Minute, time.Second, 90},
	} {
		synctest.Test(t, func(t *testing.T) {
			end, asked := time.Now().Add(c.takes), 0
			err := UntilExpected(t.Context(), c.expected, func(context.Context) (bool, error) {
				asked++
				return !time.Now().Before(end), nil
			})
			if late := time.Since(end); err != nil || late < 0 || late > c.late || asked > c.questions {
				t.Errorf("%v for an expected %v: %v late after %d questions, error %v", c.takes, c.expected, late, asked, err)
			}
		})
	}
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
