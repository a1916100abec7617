package module

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// The cluster has no CNI, so the gate also sees every node as down throughout.
func TestOnlyADestroyRemovesTheLastEtcdMember(t *testing.T) {
	t.Parallel()
	w := start(t)
	before := inventory(w.Sim)
	const first = `module.cluster.pve_k8s_node_vm.control_plane["prod-cp-1"]`
	const firstRemoved = `node_overrides = { prod-cp-1 = { removed = true } }`
	write := func(controlPlanes, workers int, lines ...string) {
		// k3s's servers leave etcd through their Nodes, so nothing dials it.
		w.ws.Write(call(append(lines, staticCluster, w.loopback(), `distribution = "k3s"`, `etcd = null`,
			fmt.Sprintf(`control_plane = { count = %d, ha = false, k3s_config = "flannel-backend: none" }`, controlPlanes),
			fmt.Sprintf(`worker_pools = { general = { count = %d, address_block = 1 } }`, workers))...))
	}
	write(1, 0)
	w.ws.Using(testenv.Terraform).AddModule().Run("get")
	w.ws.Apply()

	_, stops := w.during(func() {
		// With -target, no condition raises what the plan has held back.
		write(2, 0, firstRemoved)
		w.ws.Try("apply", "-target="+first).ExpectError("prod-cp-1 is the last etcd member", "Put it back in the configuration")
		write(1, 0)
		w.ws.Run("taint", first)
		w.ws.Try("apply", "-target="+first).ExpectError("prod-cp-1 is the last etcd member", "untaint")
		w.ws.Run("untaint", first)
	})
	expect.Same(t, "stops", stops)

	write(3, 2)
	w.ws.Apply()
	write(3, 1, firstRemoved)
	w.ws.Apply()
	expect.Same(t, "Nodes", w.k.NodeNames(), "prod-cp-2", "prod-cp-3", "prod-general-1")
	expect.Equal(t, "a Node is Ready", w.k.Ready("prod-cp-2") || w.k.Ready("prod-general-1"), false)
	w.expectCleanDestroy(before)
}

func TestExactlyMaxUnavailableWorkersRestartAtOnce(t *testing.T) {
	t.Parallel()
	w := start(t)
	config := func(memory int) string {
		return call(staticCluster, w.loopback(), `control_plane = { count = 1, ha = false }`, `rollout = { reboot = true, max_unavailable = 2 }`,
			fmt.Sprintf(`worker_pools = { general = { count = 3, address_block = 1, memory_mib = %d } }`, memory))
	}
	w.ws.AddModule().Write(config(2048)).Run("get")
	w.ws.Apply()

	cordoned := func() int {
		return len(slices.DeleteFunc(w.k.NodeNames(), func(name string) bool { return !w.k.Node(name).Spec.Unschedulable }))
	}
	release := make(chan struct{})
	w.Inject(pvesim.Fault{Path: "status/reboot$", Before: func() {
		select {
		case <-release:
		case <-t.Context().Done():
		}
	}})
	log := w.ws.Dir + "/log"
	w.ws.Env["TF_LOG_PROVIDER"], w.ws.Env["TF_LOG_PATH"] = "INFO", log
	running := w.ws.Write(config(4096)).Start("apply")
	await.For(t, "two workers in their turn, and the third at the gate", func() bool {
		text, _ := os.ReadFile(log)
		return cordoned() >= 2 && strings.Count(string(text), "Waiting for its turn") == 3
	})
	time.Sleep(2 * time.Second) // A third that was let in needs a moment to be cordoned.
	expect.Equal(t, "the workers in their turn", cordoned(), 2)
	boots, _ := w.during(func() {
		close(release)
		running.Wait().ExpectSuccess()
	})
	expect.Equal(t, "the restarts", roles(boots), "www")
}
