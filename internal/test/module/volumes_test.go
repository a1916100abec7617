package module

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

const (
	giveUpVolumes = `drain = { delete_local_volumes = true }`
	rebuilds      = `rollout = { rebuild = true, replace = true }`
)

// editableK3s has one control plane, and the lines of each call come on top of it.
func (w *world) editableK3s(base ...string) func(lines ...string) *testenv.Workspace {
	w.ws.AddModule()
	with := func(lines ...string) *testenv.Workspace {
		return w.ws.Write(call(slices.Concat([]string{staticCluster, w.loopback(), `distribution = "k3s"`, lone}, base, lines)...))
	}
	with().Run("get")
	w.ws.Apply()
	return with
}

func workers(count string, more ...string) string {
	return `worker_pools = { w = { ` + strings.Join(append(more, "address_block = 1", "count = "+count), ", ") + ` } }`
}

// Package daytwo tries each way of losing a volume. This shows that the module's permission counts at once.
func TestLocalVolumesAreGivenUpInTheEditThatRemovesThemOrInADestroy(t *testing.T) {
	t.Parallel()
	w := start(t)
	before := inventory(w.Sim)
	with := w.editableK3s(workers("3"))
	expectRefused := func(ws *testenv.Workspace, node, claim string) {
		t.Helper()
		ws.Try("plan").ExpectError("Local volumes on "+node+" would be erased", "default/"+claim, "drain.delete_local_volumes = true")
	}
	w.k.LocalClaim("db", "prod-w-3", "/var/lib/rancher/k3s/storage/db")
	w.ws.UnderEachCLI(func() {
		expectRefused(with(workers("2")), "prod-w-3", "db")
		with(giveUpVolumes).Plan("-replace="+worker("prod-w-3")).ExpectWarning("Local volumes on prod-w-3 are given up", "default/db")
	})
	with(workers("2"), giveUpVolumes).Using(testenv.Terraform).Plan().ExpectWarning("Local volumes on prod-w-3 are given up", "default/db")
	w.ws.Apply(testenv.PlanFile)
	expect.Same(t, "Nodes", w.k.NodeNames(), "prod-cp-1", "prod-w-1", "prod-w-2")

	// The permission's withdrawal counts at once too, although the state still has it.
	w.k.LocalClaim("logs", "prod-w-2", "/srv/logs")
	expectRefused(with(workers("1")), "prod-w-2", "logs")
	with(workers("2")).Using(testenv.Tofu).Apply()

	// The destroy goes through past a refused rebuild and a refused removal.
	w.k.LocalClaim("cache", "prod-w-1", "/srv/cache")
	with(workers("1"), rebuilds, someKey)
	w.expectCleanDestroy(before)
}

func TestTheCleanupOfATalosNodeKeepsItsLocalVolumes(t *testing.T) {
	t.Parallel()
	w := start(t)
	with := func(lines ...string) *testenv.Workspace {
		return w.ws.Write(call(append([]string{staticCluster, `distribution = "talos"`, `kubernetes_version = null`, `install_addons = false`,
			lone, `etcd = { external = true }`, fmt.Sprintf("talos_kubeconfig = file(%q)", w.KubeconfigFile()),
			`talos = { control_plane_config = "machine: {type: controlplane}", worker_config = "machine: {type: worker}" }`}, lines...)...))
	}
	with(workers("2")).AddModule().Run("get")
	w.ws.Apply()
	w.k.LocalClaim("db", "prod-w-2", "/var/mnt/db")
	w.k.LocalClaim("logs", "prod-w-1", "/var/mnt/logs")
	w.ws.Try("plan", "-replace="+worker("prod-w-2")).ExpectError("Local volumes on prod-w-2 would be erased")
	with(workers("1")).Try("plan").ExpectError("Local volumes on prod-w-2 would be erased", "default/db", "in this same apply")
	with(workers("1"), giveUpVolumes).Apply().ExpectWarning("are given up", "default/db")
	expect.Same(t, "Nodes", w.k.NodeNames(), "prod-cp-1", "prod-w-1")

	with(workers("1")).Apply()
	with(workers("0")).Destroy()
	expect.Same(t, "the VMs", w.API.VMNames())
}

// Package forecast tests who is named. This shows that the module gathers a plan's warnings, and loses none.
func TestThePlanNamesBudgetsAndPodsWithoutRoom(t *testing.T) {
	t.Parallel()
	w := start(t)
	with := w.editableK3s(workers("3", "memory_mib = 2048"))
	w.k.Deployment("web", 3, kubeenv.WithMemory("900Mi"))
	w.k.Deployment("db", 1, kubeenv.OnNode("prod-w-1"))
	w.k.Budget("web", 3)
	w.k.Budget("db", 1)
	const noRoom = "The remaining nodes cannot hold the pods"

	// Each of the two could go alone.
	two := with(workers("1", "memory_mib = 2048")).Plan().ExpectWarning(noRoom, "default/web-", "memory").ExpectWarning("PodDisruptionBudget default/web")
	expect.Equal(t, "the number of warnings", len(warningsOf(two, noRoom))+len(warningsOf(two, "PodDisruptionBudget")), 2)

	with().Plan("-replace=" + worker("prod-w-1")).ExpectWarning("PodDisruptionBudget default/db")
}
