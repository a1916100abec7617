package resource

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestThePlanRefusesWhatCouldNotBeRolledBack(t *testing.T) {
	t.Parallel()
	w := startSnapshots(t, withAuditor, testenv.WithWorld(func(world *pvesim.World) {
		world.Storages = append(world.Storages, pvesim.Storage{ID: "thick", Type: "lvm", Content: []string{"images"}})
	}))
	w.byHand(300, 301, 302)
	w.API.AttachCSIVolume(300, "ceph-vm")
	w.API.Configure(301, "scsi1=thick:1")
	w.API.Do(http.MethodPost, w.API.VM(302).Path()+"/snapshot", "snapname=before")
	w.refused(snapshotOf("[300, 301, 302, 9001]", `etcd_snapshot_path = "etcd.db"`), "There is no way to reach etcd").
		ExpectError("VM 300 (vm300) has CSI volumes attached", "vm-9999-pvc-").
		ExpectError("The storage of VM 301 (vm301) cannot take snapshots", "thick:").
		ExpectError("VM 302 (vm302) already has a snapshot named before").
		ExpectError("VM 9001", "is a template")
	w.refused(snapshotOf("[300]", "drain = {}"), "cannot be drained without Kubernetes access")
	w.refused(`resource "pve_k8s_snapshot" "s" {
		name   = "v1.34"
		vm_ids = [99]
	}`, "before-1-34").ExpectError("between 100")

	// Ids that are unknown at plan are checked when they are known.
	some := controlPlanes(3) + snapshotOf("slice("+allControlPlanes+", 0, 2)")
	w.ws.Write(some).Try("apply").ExpectError("some but not all of the control planes", "VM 202 (cp-2)")
	w.refused(some, "some but not all of the control planes")
	w.expectSnapshots(0, 200, 201, 202, 300, 301)

	w.ws.Env["PVE_API_TOKEN"] = w.TokenOf("auditor")
	w.refused(controlPlanes(3)+snapshotOf("[300, 301]"), "take snapshot before", "VM.Snapshot", "VM.PowerMgmt")
}

func TestASnapshotIsImportedAndNeverConfusedWithAnother(t *testing.T) {
	t.Parallel()
	w := startSnapshots(t)
	w.byHand(300, 301)
	config := snapshotOf("[300, 301]", "rollback_count = 2")
	w.ws.Write(config).Apply()

	other := reattach.Provider(t, w.Workspace(t)).Write(config)
	other.Try("apply").ExpectError("already has a snapshot named before", `"before/300"`)
	other.Import(snapshotAddress, "before/301")
	other.ExpectEmptyPlan()

	// The id is recycled by a VM whose snapshot even has our mark.
	marked := w.descriptions(301)["before"]
	w.API.Power(301, "stop")
	w.API.DeleteVM(301)
	w.byHand(301)
	w.API.Do(http.MethodPost, w.API.VM(301).Path()+"/snapshot", "snapname=before", "description="+marked)
	w.ws.Write(snapshotOf("[300, 301]", "rollback_count = 3"))
	w.ws.Try("plan").ExpectError("would delete snapshot before instead of rolling back", "[300]")
	w.ws.Try("apply", "-refresh=false").ExpectError("VM 301 no longer has snapshot before")
	w.expectPhases(func() { w.ws.Write(snapshotOf("[300]", "rollback_count = 3")).Apply() }, "shutdown rollback start")
	w.ws.Destroy()
	w.expectSnapshots(0, 300)
	w.expectSnapshots(1, 301)
}

func TestARollbackStopsAllRollsAllBackAndStartsAllOnce(t *testing.T) {
	t.Parallel()
	w := startSnapshots(t)
	const older, newer = "tags = [\"old\"]\ndisk_gib = 10\nmemory_mib = 1024", "tags = [\"new\"]\ndisk_gib = 20\nmemory_mib = 2048"
	config := func(planes, rollbacks int, lines ...string) *testenv.Workspace {
		return w.ws.Write(controlPlanes(planes, lines...) + snapshotOf(allControlPlanes, rollbackCount(rollbacks)))
	}
	config(3, 0, older).Apply()
	w.ws.ExpectEmptyPlan()
	config(3, 0, newer).Apply()

	config(3, 1, newer).Plan().ExpectWarning("loses everything since", "200, 201, 202", "That includes etcd", "scsi0, tags")
	w.expectPhases(func() { w.ws.Apply(testenv.PlanFile) }, "shutdown shutdown shutdown rollback rollback rollback start start start")
	for _, vm := range w.API.VMs() {
		expect.Equal(t, vm.Name+"'s status and tags", vm.Status+" "+vm.Config["tags"], "running old")
	}
	w.ws.Plan().ExpectActions(map[string]string{"pve_k8s_node_vm.cp[0]": "update", "pve_k8s_node_vm.cp[1]": "update", "pve_k8s_node_vm.cp[2]": "update"})

	w.expectPhases(func() {
		config(3, 0, older).Apply()
		config(3, 1, older).Apply().ExpectWarning("Nothing will be rolled back", "set it to 2")
	}, "")
	w.ws.ExpectEmptyPlan()

	w.ws.Write(controlPlanes(3, older) + snapshotOf("[200, 201]", rollbackCount(1))).Try("apply").ExpectError("VM 202 (cp-2) still exists")
	w.expectSnapshots(1, 202)
	taken := w.descriptions(200)["before"]
	config(1, 1, older).Apply()
	if w.descriptions(200)["before"] != taken {
		t.Error("the scale-down changed the snapshot of the VM that stays")
	}
	config(1, 2, older).Try("plan").ExpectError("would leave etcd without a quorum")
}

func TestARollbackThatFailedIsFinishedByTheNextApply(t *testing.T) {
	t.Parallel()
	w := startSnapshots(t)
	w.ws.Write(numberedNodes("w", 200, 1) + snapshotOf("pve_k8s_node_vm.w[*].vm_id")).Apply()
	w.API.Configure(200, "tags=later")
	w.Inject(pvesim.Fault{Path: "/200/snapshot/before/rollback", Times: 1, Status: http.StatusInternalServerError, Message: "storage is offline"})
	w.ws.Write(numberedNodes("w", 200, 1) + snapshotOf("pve_k8s_node_vm.w[*].vm_id", rollbackCount(1))).Try("apply").ExpectError("storage is offline")
	w.expectPhases(func() { w.ws.Apply().ExpectWarning("The rollback to before is unfinished") }, "rollback start")
	expect.Equal(t, "the tags", w.API.VM(200).Config["tags"], "")
	w.ws.ExpectEmptyPlan().ExpectNoWarnings()
}

func TestASnapshotIsNotGivenUpForAMistypedIDNorARollbackForANewSnapshot(t *testing.T) {
	t.Parallel()
	w := startSnapshots(t)
	const ids = "pve_k8s_node_vm.w[*].vm_id"
	w.ws.Write(numberedNodes("w", 200, 1) + snapshotOf(ids)).Apply()
	w.refused(numberedNodes("w", 200, 1)+snapshotOf("[200, 210]"), "would be deleted for one that cannot be taken", "There is no VM 210")
	w.ws.Write(numberedNodes("w", 200, 2) + snapshotOf(ids)).Plan().ExpectWarning("will be deleted and taken anew")

	w.ws.Write(numberedNodes("w", 200, 1) + snapshotOf(ids)).Apply("-replace=pve_k8s_node_vm.w[0]")
	refusal := w.refused(numberedNodes("w", 200, 1)+snapshotOf(ids, rollbackCount(1)), "no snapshot before left", "nothing can be rolled back", "back to 0")
	refusal.ExpectWarning("VM 200 was deleted or replaced")
	w.ws.Write(numberedNodes("w", 200, 1) + snapshotOf(ids)).Apply().ExpectWarning("is lost, and will be taken anew")
	w.expectSnapshots(1, 200)
	w.ws.Write(numberedNodes("w", 200, 1) + snapshotOf(ids, rollbackCount(1))).Apply("-replace=" + snapshotAddress).ExpectWarning("nothing was rolled back")
}

func TestTheAdviceForAControlPlaneThatLostItsSnapshotWorks(t *testing.T) {
	t.Parallel()
	w := startSnapshots(t)
	w.byHand(300)
	const ids = "concat(" + allControlPlanes + ", [300])"
	w.ws.Write(controlPlanes(3) + snapshotOf(ids)).Apply()
	w.API.Do(http.MethodDelete, w.API.VM(201).Path()+"/snapshot/before")
	w.refused(controlPlanes(3)+snapshotOf(ids, rollbackCount(1)), "The control planes cannot be rolled back", "vm_ids = [300]")
	w.expectPhases(func() { w.ws.Write(controlPlanes(3) + snapshotOf("[300]", rollbackCount(1))).Apply() }, "shutdown rollback start")
}
