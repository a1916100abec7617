package daytwo

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// The endpoint is pve1, so every upload goes through another host. As with the privileges that a plan asks for, each is blanked by a second.
func TestTenNodesAreCreatedAndRebuiltAtOnceThroughAnotherHost(t *testing.T) {
	w := start(t)
	allAtOnce := func(n *spec.Node) { n.Rollout = spec.Rollout{Rebuild: true, MaxUnavailable: 10} }
	with := func(count int, step string) *directRuns {
		return w.direct.Want(workerSpecs(count, onHosts("pve2"), allAtOnce, runs(step)))
	}
	allowDeletes := w.Inject(pvesim.Fault{Method: "DELETE", Path: ":import/", Status: 403})
	for _, step := range []string{"first-step", "second-step"} {
		with(10, step).Apply()
		for _, name := range w.API.VMNames() {
			boots := w.power.bootsOf(name)
			expect.Contains(t, "the user data of "+name, string(boots[len(boots)-1].UserData), step)
		}
		expect.Same(t, "seeds", w.SeedsOnHosts())
	}
	allowDeletes()

	mend := w.RefuseErasing()
	with(11, "second-step").Apply().ExpectWarning("pve-k8s_test_w-10.raw may be left on pve2")
	expect.Same(t, "seeds", w.SeedsOnHosts(), "pve2/pve-k8s_test_w-10.raw")
	mend()
	_, before := w.power.snapshot()
	w.direct.Apply()
	expect.Equal(t, "the plan", fmt.Sprint(w.direct.Actions), "map[w-10:update]")
	expect.Equal(t, "the number of boots and stops", len(w.power.after(before)), 0)
	expect.Same(t, "seeds", w.SeedsOnHosts())
	w.direct.ExpectEmptyPlan()
}
