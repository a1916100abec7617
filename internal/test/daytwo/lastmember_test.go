package daytwo

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// Bare resources have no report to tell an edit from a destroy, and each CLI plans a destroy in its own code.
func TestAnEditNeverRemovesTheLastBareControlPlane(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		w := newWorld(t)
		config := func(count int) string {
			return `resource "pve_pool" "p" { name = "k8s" }` + "\n" + controlPlanes(count, `pool = pve_pool.p.name`)
		}
		w.ws.Using(cli).Write(config(1)).Apply()
		w.ws.Write(config(0)).Try("apply").ExpectError("cp-0 is the last etcd member", "run destroy")
		w.expectInService("cp-0")
		w.ws.Destroy("-target=pve_k8s_node_vm.cp")
		expect.Same(t, "the Nodes and VMs", append(w.k.NodeNames(), w.API.VMNames()...))
	})
}

func TestReplacementsWithOneSlotStopAndGoOn(t *testing.T) {
	w := start(t)
	w.ws.Write(workers(2)).Apply()
	expectAtMost := w.watchNodes()
	w.ws.Write(workers(2, `storage = "local-lvm"`, `rollout = { replace = true }`))
	if first := w.ws.Try("apply", "-parallelism=1"); first.ExitCode != 0 {
		first.ExpectError("waits for the replacement of", "Apply again")
		w.ws.Apply("-parallelism=1")
	}
	expectAtMost(1)
	w.expectBoots(2, "w-0", "w-1")
}
