package module

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// The endpoint is pve1, so every upload goes through another host. As with the privileges that a plan asks for, each is blanked by a second.
func TestTenNodesAreCreatedAndRebuiltAtOnceThroughAnotherHost(t *testing.T) {
	t.Parallel()
	w := start(t)
	with := func(count int, step string) *testenv.Workspace {
		return w.ws.Write(call(staticCluster, w.loopback(), `hosts = ["pve2"]`, `control_plane = { count = 1 }`, `rollout = { rebuild = true, max_unavailable = 10 }`,
			fmt.Sprintf(`worker_pools = { w = { count = %d, address_block = 1, user_data = "#cloud-config\nruncmd: [%s]\n" } }`, count, step)))
	}
	allowDeletes := w.Inject(pvesim.Fault{Method: "DELETE", Path: ":import/", Status: 403})
	with(10, "first-step").AddModule().Run("get")
	for _, step := range []string{"first-step", "second-step"} {
		with(10, step).Apply()
		for i := 1; i <= 10; i++ {
			expect.Equal(t, fmt.Sprintf("worker %d ran %s", i, step), strings.Contains(unpacked(w.guest(fmt.Sprint("prod-w-", i)).UserData), step), true)
		}
		expect.Same(t, "seeds", w.SeedsOnHosts())
	}
	allowDeletes()

	mend := w.RefuseErasing()
	with(11, "second-step").Apply().ExpectWarning("pve-k8s_prod_prod-w-11.raw may be left on pve2")
	expect.Same(t, "seeds", w.SeedsOnHosts(), "pve2/pve-k8s_prod_prod-w-11.raw")
	mend()
	boots, stops := w.during(func() {
		w.ws.Plan().ExpectActions(map[string]string{worker("prod-w-11"): "update"})
		w.ws.Apply(testenv.PlanFile)
	})
	expect.Same(t, "boots and stops", append(boots, stops...))
	expect.Same(t, "seeds", w.SeedsOnHosts())
	w.ws.ExpectEmptyPlan()
}
