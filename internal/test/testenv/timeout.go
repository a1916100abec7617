package testenv

import (
	"fmt"
	"time"
)

// RaiseLimitUntil is for a run that can only time out. On a slow machine the time may run out at an
// earlier step than the one under test, so the limit doubles until the run gets that far.
func RaiseLimitUntil(run func(limit time.Duration) *Result, gotThatFar func(*Result) bool) *Result {
	for limit := 4 * time.Second; ; limit *= 2 {
		if result := run(limit); result.ExitCode == 0 || gotThatFar(result) || limit > 2*time.Minute {
			return result
		}
	}
}

// ExpectTimeout raises the limit until the run fails with the phrases.
func ExpectTimeout(run func(limit time.Duration) *Result, phrases ...string) *Result {
	result := RaiseLimitUntil(run, func(r *Result) bool { return r.FailedWith(phrases...) })
	result.t.Helper()
	return result.ExpectError(phrases...)
}

// Timeout is the argument that limits one operation, such as create.
func Timeout(operation string, limit time.Duration) string {
	return fmt.Sprintf("timeouts = { %s = %q }", operation, limit)
}
