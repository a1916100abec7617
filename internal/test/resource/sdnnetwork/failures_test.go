package sdnnetwork_test

import (
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
)

func TestAFailedOperationLeavesNothingStaged(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		ws := sim.Workspace(t)
		failing := func(method, path, config string) {
			t.Helper()
			sim.Inject(pvesim.Fault{Method: method, Path: path, Times: 1, Status: http.StatusInternalServerError, Message: "disk full"})
			unchanged(t, sim, func() { ws.Write(config).Try("apply").ExpectError("disk full") })
		}
		failing(http.MethodPost, "/subnets$", prod())
		sim.Inject(pvesim.Fault{Method: http.MethodPut, Path: "^/cluster/sdn$", Times: 1, DropReply: true})
		ws.Apply()
		failing(http.MethodPut, "^/cluster/sdn$", prod("mtu = 1400", "snat = false", `hosts = ["pve2"]`))
		failing(http.MethodDelete, "/zones/prod$", "")
		ws.Apply()
		wantOnlyTheController(t, sim)
	})
}

// holdAt starts an apply and returns once it has sent a POST to path, which waits for release.
func holdAt(t *testing.T, sim *testenv.Sim, ws *testenv.Workspace, path string, status int) (run *testenv.Running, release func()) {
	t.Helper()
	reached, hold := make(chan struct{}), make(chan struct{})
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: path, Times: 1, Before: func() { close(reached) }, Hold: hold, Status: status})
	run = ws.Start("apply")
	select {
	case <-reached:
	case <-run.Done():
		t.Fatalf("the apply ended early:\n%s", run.Output())
	}
	return run, func() { close(hold) }
}

func TestAKilledCreateIsResumed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		release int
		at      string
	}{"8 with only the zone": {8, "/vnets$"}, "9 with the VNet too": {9, "/subnets$"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim := testenv.Start(t, testenv.WithRelease(c.release))
			ws := sim.Workspace(t).Write(prod())
			run, release := holdAt(t, sim, ws, c.at, http.StatusInternalServerError)
			run.Kill()
			<-run.Done()
			release()
			left := everything(sim)
			if !strings.Contains(left, `"state":"new"`) {
				t.Fatalf("nothing was left to resume:\n%s", left)
			}
			if c.release == 9 {
				// Another machine has no token, so to it the lock is someone else's.
				sim.Workspace(t).Write(prod()).Try("apply").ExpectError("SDN is locked", "pvesh delete /cluster/sdn/lock --force 1")
				if now := everything(sim); now != left {
					t.Fatalf("SDN changed under someone's lock:\n%s", now)
				}
			}
			ws.Apply().ExpectNoWarnings()
			wantApplied(t, sim, controllers+"/evpn")
			wantApplied(t, sim, prodSubnet, "gateway=10.50.0.1")
		})
	}
}

func TestAnInterruptReleasesTheLockAndLeavesNothingStaged(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	run, release := holdAt(t, sim, sim.Workspace(t).Write(prod()), "/zones$", 0)
	run.Interrupt()
	await.For(t, "the interrupt to be noticed", func() bool { return strings.Contains(run.Output(), "Stopping operation") })
	release()
	run.Wait()
	// The provider may hear of it only after it has applied, which is as good.
	if left := everything(sim); strings.Contains(left, `"state"`) {
		t.Errorf("changes are still staged:\n%s", left)
	}
	wantUnlocked(sim)
}

func TestNoLockIsReleasedButThatOfAKilledRun(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	ws, neighbour := sim.Workspace(t).Write(prod()), sim.Workspace(t).Write(network("test", "10.51.0.0/24"))
	neighbour.Env["HOME"] = ws.Env["HOME"]
	run, release := holdAt(t, sim, ws, "/zones$", http.StatusInternalServerError)
	neighbour.Try("apply").ExpectError("SDN is locked")
	run.Kill()
	release()

	sim.API.Do(http.MethodDelete, "/cluster/sdn/lock", "force=1")
	sim.API.Do(http.MethodPost, "/cluster/sdn/lock", "allow-pending=1")
	ws.Try("apply").ExpectError("SDN is locked")
	if err := sim.API.Try(nil, http.MethodPost, "/cluster/sdn/lock", "allow-pending=1"); err == nil {
		t.Error("someone else's lock was released")
	}
}
