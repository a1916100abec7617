package k8ssnapshot_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestANodeIsUpToDateWhenItNamesWhatItsRestoredDiskWasBuiltFrom(t *testing.T) {
	t.Parallel()
	w := start(t)
	apply := func(revision, template string, rebuild bool, rollbacks int) string {
		node := nodes("w", 200, 1, fmt.Sprintf("cloud_init = { revision = %q }\nrollout = { rebuild = %t }", revision, rebuild))
		w.ws.Write(strings.Replace(node, "ubuntu-shared", template, 1) + snapshotOf("pve_k8s_node_vm.w[*].vm_id", count(rollbacks))).Apply()
		return w.API.VM(200).Option("scsi0", "")
	}
	w.API.Clone(9001, 9100, "newer", "full=1")
	w.API.Do(http.MethodPost, w.API.VM(9100).Path()+"/template")
	first := apply("b", "ubuntu-shared", true, 0)
	if apply("z", "ubuntu-shared", true, 0) == first {
		t.Fatal("the node was not rebuilt")
	}
	apply("z", "ubuntu-shared", true, 1)
	if apply("b", "ubuntu-shared", true, 1) != first {
		t.Fatal("a revert after the rollback erased the disk")
	}
	if apply("b", "newer", true, 1) == first {
		t.Fatal("the node was not rebuilt from the other template")
	}
	apply("b", "ubuntu-shared", false, 1)
	apply("b", "ubuntu-shared", false, 2)
	if apply("b", "ubuntu-shared", true, 2) != first {
		t.Fatal("a revert before the rollback erased the disk")
	}
	w.ws.ExpectEmptyPlan()
}

func TestASnapshotIsNotGivenUpForAMistypedIDNorARollbackForANewSnapshot(t *testing.T) {
	t.Parallel()
	w := start(t)
	const ids = "pve_k8s_node_vm.w[*].vm_id"
	w.ws.Write(nodes("w", 200, 1) + snapshotOf(ids)).Apply()
	w.refused(nodes("w", 200, 1)+snapshotOf("[200, 210]"), "would be deleted for one that cannot be taken", "There is no VM 210")
	w.ws.Write(nodes("w", 200, 2) + snapshotOf(ids)).Plan().ExpectWarning("will be deleted and taken anew")

	w.ws.Write(nodes("w", 200, 1) + snapshotOf(ids)).Apply("-replace=pve_k8s_node_vm.w[0]")
	refusal := w.refused(nodes("w", 200, 1)+snapshotOf(ids, count(1)), "no snapshot before left", "nothing can be rolled back", "back to 0")
	refusal.ExpectWarning("VM 200 was deleted or replaced")
	w.ws.Write(nodes("w", 200, 1) + snapshotOf(ids)).Apply().ExpectWarning("is lost, and will be taken anew")
	w.expectSnapshots(1, 200)
	w.ws.Write(nodes("w", 200, 1) + snapshotOf(ids, count(1))).Apply("-replace=" + address).ExpectWarning("nothing was rolled back")
}

func TestTheAdviceForAControlPlaneThatLostItsSnapshotWorks(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.byHand(300)
	const ids = "concat(" + allControlPlanes + ", [300])"
	w.ws.Write(controlPlanes(3) + snapshotOf(ids)).Apply()
	w.API.Do(http.MethodDelete, w.API.VM(201).Path()+"/snapshot/before")
	w.refused(controlPlanes(3)+snapshotOf(ids, count(1)), "The control planes cannot be rolled back", "vm_ids = [300]")
	w.expectPhases(func() { w.ws.Write(controlPlanes(3) + snapshotOf("[300]", count(1))).Apply() }, "shutdown rollback start")
}
