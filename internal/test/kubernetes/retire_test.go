package kubernetes

import (
	"fmt"
	"testing"
)

func TestWithoutTheModuleThePermissionTakesAnApplyFirst(t *testing.T) {
	t.Parallel()
	w := startVMs(t)
	const vms = `resource "pve_k8s_node_vm" "node" {
		count    = %d
		cluster  = "prod"
		name     = "w-${count.index}"
		template = "ubuntu-shared"
		wait_for = "node"
		drain    = { delete_local_volumes = %t }
	}`
	ws := w.Workspace(t).Writef(vms, 2, false)
	ws.Apply()
	for i := range 2 {
		w.k.LocalClaim(fmt.Sprint("db-", i), fmt.Sprint("w-", i), "/srv")
	}
	ws.Writef(vms, 1, true).Try("plan").ExpectError("default/db-1", "apply drain.delete_local_volumes = true, and remove it after that")

	// With no node left the plan cannot tell this from a teardown, and the apply can.
	ws.Writef(vms, 0, true).Try("apply").ExpectWarning("go only in a teardown").ExpectError("Local volumes on w-", "would be erased")
	wantInService(t, w.k, "w-0", "w-1")

	ws.Writef(vms, 2, true).Apply()
	ws.Writef(vms, 1, true).Apply().ExpectWarning("Local volumes on w-1 are given up")
	wantGone(t, w.k, "w-1")
}
