package vm

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"terraform-provider-pve/internal/base/wait"
)

func TestAVolumeIsAwaitedForLongerThanNFSCachesAndNotForEver(t *testing.T) {
	for _, local := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			missing, began := errors.New("missing"), time.Now()
			var w volumeWait
			err := wait.Until(t.Context(), func(ctx context.Context) (bool, error) { return false, w.pause(ctx, missing, local) })
			waited := time.Since(began)
			if !errors.Is(err, missing) || w.failures > 25 || waited > 2*time.Minute || local == (waited > time.Minute) {
				t.Errorf("with local = %v it gave up after %s and %d tries, with %v", local, waited, w.failures, err)
			}
		})
	}
}
