package kubernetes

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

// workerVMs are named w-0 and up, and their creates wait for their Nodes.
func workerVMs(count int, lines ...string) string {
	return fmt.Sprintf(`resource "pve_k8s_node_vm" "w" {
		count    = %d
		cluster  = "test"
		name     = "w-${count.index}"
		template = "ubuntu-shared"
		wait_for = "node"
		%s
	}
	`, count, strings.Join(lines, "\n"))
}

func TestABlockedDrainKeepsTheVMAndItsNode(t *testing.T) {
	t.Parallel()
	w := startVMs(t)
	const impatient = `drain = { timeout = "100ms" }`
	ws := reattach.Provider(t, w.Workspace(t)).Write(workerVMs(2, impatient))
	ws.Apply()
	w.k.AwaitReady("w-0", "w-1")
	w.k.Deployment("db", 1, kubeenv.OnNode("w-1"))
	w.k.Budget("db", 1)

	ws.Write(workerVMs(1, impatient)).Try("apply").ExpectWarning("Node w-1 will be drained").ExpectError("Node w-1 could not be drained", "default/db")
	w.wantStatus("w-1", "running")
	wantInService(t, w.k, "w-1")

	w.k.DeleteBudget("db")
	ws.Write(workerVMs(2)).Apply() // A removal uses the timeout last applied.
	ws.Write(workerVMs(1)).Apply()
	expect.Same(t, "the Nodes", w.k.NodeNames(), "w-0")
}

func TestWithoutTheModuleThePermissionTakesAnApplyFirst(t *testing.T) {
	t.Parallel()
	w := startVMs(t)
	vms := func(count int, deleteVolumes bool) string {
		return workerVMs(count, fmt.Sprintf("drain = { delete_local_volumes = %t }", deleteVolumes))
	}
	ws := reattach.Provider(t, w.Workspace(t)).Write(vms(2, false))
	ws.Apply()
	for i := range 2 {
		w.k.LocalClaim(fmt.Sprint("db-", i), fmt.Sprint("w-", i), "/srv")
	}
	ws.Write(vms(1, true)).Try("plan").ExpectError("default/db-1", "apply drain.delete_local_volumes = true, and remove it after that")

	// With no node left the plan cannot tell this from a teardown, and the apply can.
	ws.Write(vms(0, true)).Try("apply").ExpectWarning("go only in a teardown").ExpectError("Local volumes on w-", "would be erased")
	wantInService(t, w.k, "w-0", "w-1")

	ws.Write(vms(2, true)).Apply()
	ws.Write(vms(1, true)).Apply().ExpectWarning("Local volumes on w-1 are given up")
	wantGone(t, w.k, "w-1")
}
