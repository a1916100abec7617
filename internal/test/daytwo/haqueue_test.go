package daytwo

import (
	"net/http"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

func TestAStopOutlastsAStartThatHAHasQueued(t *testing.T) {
	t.Parallel()
	for _, token := range []string{"admin", "pool"} {
		t.Run(token, func(t *testing.T) {
			t.Parallel()
			w := &world{t: t, Sim: testenv.Start(t, testenv.WithHADelay(time.Hour), testenv.WithPoolToken("k8s"))}
			ws := w.Workspace(t)
			if ws.Env["PVE_REGION"] = "lab"; token == "pool" {
				ws.Env["PVE_API_TOKEN"] = w.TokenOf("k8s")
			}
			const running = `wait_for = "running"`
			ws.Write(workers(1, inPool, running, stopped)).Apply()
			rounds := func() {
				for range 3 {
					w.StepHA()
				}
			}
			w.addToHA("w-0", "state=started")
			rounds()
			id := w.API.VMNamed("w-0").ID
			ws.Plan().ExpectActions(map[string]string{"pve_k8s_node_vm.w[0]": "update"})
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
			ws.Apply(testenv.PlanFile)
			rounds()
			w.expectHA("w-0", "stopped", "stopped")
		})
	}
}
