package daytwo

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// slowHA acts on a request well after an apply that trusted the task would have gone on.
var slowHA = testenv.WithHADelay(400 * time.Millisecond)

const haResources = "/cluster/ha/resources"

func (w *world) sid(name string) string { return fmt.Sprint("vm:", w.API.VMNamed(name).ID) }

// addToHA is someone's click in the web interface.
func (w *world) addToHA(name string, params ...string) {
	w.t.Helper()
	w.API.Do(http.MethodPost, haResources, append(params, "sid="+w.sid(name))...)
}

func (w *world) awaitHA(name, state string) {
	w.t.Helper()
	await.For(w.t, "the HA state "+state, func() bool {
		var status struct{ HA struct{ State string } }
		return w.API.Try(&status, http.MethodGet, w.API.VMNamed(name).Path()+"/status/current") == nil && status.HA.State == state
	})
}

func (w *world) expectHA(name, status, entry string) {
	w.t.Helper()
	var found struct{ State string }
	w.API.Get(&found, haResources+"/"+w.sid(name))
	expect.Equal(w.t, name+" and its HA entry", w.API.VMNamed(name).Status+", "+found.State, status+", "+entry)
}

// The token may neither read nor write HA's configuration.
func TestNodesUnderHAStopRestartRebuildAndGo(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		w := newWorld(t, release, slowHA, testenv.WithPoolToken("k8s"))
		w.direct.Token = w.TokenOf("k8s")
		apply := func(count int, settings ...setting) {
			w.direct.Want(workerSpecs(count, append(settings, inPool)...)).Apply()
		}
		apply(2)
		w.addToHA("w-0", "state=ignored")
		w.addToHA("w-1", "state=started")
		var version struct{ Release string }
		w.API.Get(&version, "/version")
		ruled := strings.HasPrefix(version.Release, "9")
		if ruled {
			w.API.Do(http.MethodPost, "/cluster/ha/rules", "type=node-affinity", "rule=theirs", "nodes=pve1,pve2,pve3", "resources="+w.sid("w-1"))
		} else {
			w.API.Do(http.MethodPost, "/cluster/ha/groups", "group=theirs", "nodes=pve1,pve2,pve3")
			w.API.Do(http.MethodPut, haResources+"/"+w.sid("w-1"), "group=theirs")
		}

		expectAtMost := w.watchNodes()
		apply(2, moreMemory, mayReboot)
		w.expectBoots(2, "w-0", "w-1")
		expect.Equal(t, "the memory of w-1", w.power.bootsOf("w-1")[1].MemoryMiB, 4096)
		apply(2, moreMemory, mayRebuild, runs("two"))
		w.expectBoots(3, "w-0", "w-1")
		w.expectRebuilt("two", "w-0", "w-1")
		expectAtMost(1)
		w.expectHA("w-0", "running", "ignored")
		w.expectHA("w-1", "running", "started")
		w.direct.ExpectEmptyPlan().ExpectNoWarnings()

		apply(2, moreMemory, runs("two"), stopped)
		w.expectHA("w-0", "stopped", "ignored")
		w.expectHA("w-1", "stopped", "stopped")
		apply(2, moreMemory, runs("two"), waitsFor(spec.WaitRunning))
		w.expectHA("w-1", "running", "started")
		w.k.AwaitReady("w-0", "w-1")

		w.direct.Destroy()
		w.expectNoLeftovers()
		expect.Same(t, "the Nodes", w.k.NodeNames())
		var left []struct{}
		w.API.Get(&left, haResources)
		expect.Equal(t, "the number of HA entries", len(left), 0)
		if ruled {
			w.API.Get(&left, "/cluster/ha/rules")
			expect.Equal(t, "the number of HA rules", len(left), 0)
		}
	})
}

func TestAFailoverIsNoDifference(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		w := newWorld(t, release, testenv.WithHADelay(time.Hour))
		stepUntil := func(what string, done func() bool) {
			await.For(t, what, func() bool { w.StepHA(); return done() })
		}
		w.direct.Want(workerSpecs(1, onHosts("pve3"))).Apply()
		id := w.API.VMNamed("w-0").ID
		w.setZone("w-0", "pve3")
		w.addToHA("w-0")
		w.StepHA()
		w.StepHA()

		w.TakeDown("pve3")
		stepUntil("the recovery", func() bool {
			var listed []struct {
				VMID int
				Node string
			}
			w.API.Get(&listed, "/cluster/resources", "type=vm")
			for _, vm := range listed {
				if vm.VMID == id {
					return vm.Node != "pve3"
				}
			}
			return false
		})
		expect.Equal(t, "the VM that HA has just moved", w.API.VM(id).Status, "stopped")
		w.direct.ExpectEmptyPlan()
		stepUntil("the start", func() bool { return len(w.power.bootsOf("w-0")) == 2 })
		w.direct.ExpectEmptyPlan().ExpectWarning("Its label says pve3", "zone="+w.API.VM(id).Host)

		// A guest that has powered itself off is not stopped: HA would start it again.
		w.PowerOffGuest(id)
		w.Inject(pvesim.Fault{Path: "/status/shutdown", Times: 1, Before: func() {
			go func() {
				for t.Context().Err() == nil {
					<-time.After(100 * time.Millisecond)
					w.StepHA()
				}
			}()
		}})
		w.direct.Want(workerSpecs(1, onHosts("pve3"), stopped)).Apply()
		w.expectHA("w-0", "stopped", "stopped")
	})
}
