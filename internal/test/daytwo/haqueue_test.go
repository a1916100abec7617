package daytwo

import (
	"net/http"
	"testing"
	"time"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAStopOutlastsAStartThatHAHasQueued(t *testing.T) {
	t.Parallel()
	for _, token := range []string{"admin", "pool"} {
		t.Run(token, func(t *testing.T) {
			t.Parallel()
			w := &world{t: t, Sim: testenv.Start(t, testenv.WithHADelay(time.Hour), testenv.WithPoolToken("k8s"))}
			w.direct = w.newDirectRuns()
			if token == "pool" {
				w.direct.Token = w.TokenOf("k8s")
			}
			wanted := workerSpecs(1, inPool, waitsFor(spec.WaitRunning), stopped)
			w.direct.Want(wanted).Apply()
			rounds := func() {
				for range 3 {
					w.StepHA()
				}
			}
			w.addToHA("w-0", "state=started")
			rounds()
			id := w.API.VMNamed("w-0").ID
			w.direct.TryApplyAfter(func() {
				expect.Equal(t, "the plan for w-0", w.direct.Actions["w-0"], "update")
				w.API.Power(id, "shutdown")
				rounds()
				w.awaitHA("w-0", "stopped")
				w.API.Power(id, "start")

				// HA stands still until the provider has found the VM off three times, and so has not taken that for the end.
				looks := 0
				w.Inject(pvesim.Fault{Method: http.MethodGet, Path: "/status/current$", Before: func() {
					if looks++; looks > 3 {
						w.StepHA()
					}
				}})
			}, wanted...).ExpectSuccess()
			rounds()
			w.expectHA("w-0", "stopped", "stopped")
		})
	}
}
