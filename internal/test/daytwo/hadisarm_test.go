package daytwo

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
)

func TestANodeThatHAHasFrozenStaysInService(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.WithRelease(9))
	w.direct.Want(workerSpecs(1)).Apply()
	w.addToHA("w-0")
	w.awaitHA("w-0", "started")
	disarm := func(mode string) { w.API.Do(http.MethodPost, "/cluster/ha/status/disarm-ha", "resource-mode="+mode) }

	disarm("freeze")
	w.awaitHA("w-0", "freeze")
	w.direct.Want(workerSpecs(1, moreMemory, mayReboot))
	for _, try := range []func() *inprocess.Result{w.direct.TryApply, w.direct.TryDestroy} {
		try().ExpectError("HA has frozen VM", "arm-ha")
		w.expectInService("w-0")
	}
	w.direct.Want(workerSpecs(1, stopped)).TryApply().ExpectError("HA has frozen VM")
	w.expectBoots(1, "w-0")

	w.API.Do(http.MethodPost, "/cluster/ha/status/arm-ha")
	w.awaitHA("w-0", "started")
	w.direct.Want(workerSpecs(1, moreMemory, mayReboot)).Apply()
	w.expectBoots(2, "w-0")
	w.expectInService("w-0")

	// In the other mode a VM takes direct orders.
	disarm("ignore")
	w.awaitHA("w-0", "")
	w.direct.Destroy()
	w.expectNoLeftovers()
}
