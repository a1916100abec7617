// Package await lets a test poll for a condition.
package await

import (
	"testing"
	"time"
)

// Patience is how long a test waits for a condition. Only a failing test waits that long.
const Patience = 5 * time.Minute

// For polls until done is true, and fails the test if that never happens.
func For(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}
