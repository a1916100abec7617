package k8ssnapshot_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
)

func TestThePlanRefusesWhatCouldNotBeRolledBack(t *testing.T) {
	t.Parallel()
	w := start(t, testenv.WithWorld(func(world *pvesim.World) {
		world.Storages = append(world.Storages, pvesim.Storage{ID: "thick", Type: "lvm", Content: []string{"images"}})
	}))
	w.byHand(300, 301, 302)
	w.API.AttachCSIVolume(300, "ceph-vm")
	w.API.Configure(301, "scsi1=thick:1")
	w.snapshotByHand(302, "before")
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
}

func TestATokenThatMayNotSnapshotIsToldAtPlan(t *testing.T) {
	t.Parallel()
	w := start(t, testenv.WithToken("reader", testenv.Grant{Path: "/", Role: "PVEAuditor"}))
	w.byHand(300, 301)
	w.ws.Env["PVE_API_TOKEN"] = w.TokenOf("reader")
	w.refused(snapshotOf("[300, 301]"), "take snapshot before", "VM.Snapshot", "VM.PowerMgmt")
}

func TestAFailureOrAnInterruptLeavesNoSnapshotAndNoVMPaused(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.byHand(300, 301, 302)
	w.ws.Write(snapshotOf("[300, 301, 302]"))
	last := pvesim.Fault{Method: http.MethodPost, Path: "/302/snapshot$", Times: 1}

	failing := last
	failing.FailTask = "no space left on device"
	w.Inject(failing)
	w.ws.Try("apply").ExpectError("VM 302", "no space left on device")
	w.expectSnapshots(0, 300, 301, 302)
	w.expectStatus("running", 300, 301, 302)

	// Someone takes the name after the checks. Theirs is not ours to clean up.
	racing := last
	racing.Before = func() {
		_ = w.API.TryTask(http.MethodPost, "/nodes/pve1/qemu/302/snapshot", "snapname=before", "description=theirs")
	}
	w.Inject(racing)
	w.ws.Try("apply").ExpectError("already used")
	w.expectSnapshots(0, 300, 301)
	if got := w.descriptions(302)["before"]; got != "theirs" {
		t.Fatalf("the other snapshot is now %q", got)
	}
	w.API.Do(http.MethodDelete, w.API.VM(302).Path()+"/snapshot/before")

	midway := func() (run *testenv.Running, release func()) {
		held, hold := last, make(chan struct{})
		held.HoldTaskMidway = hold
		w.Inject(held)
		run = w.ws.Start("apply")
		await.For(t, "the other VMs to be saved and resumed while one's task is slow", func() bool {
			return w.API.VM(302).Config["lock"] != "" && w.status(300) == "running" && w.status(301) == "running"
		})
		w.expectSnapshots(1, 300, 301)
		w.expectStatus("paused", 302)
		return run, func() { close(hold) }
	}
	run, release := midway()
	run.Interrupt()
	await.For(t, "the interrupt to arrive", func() bool { return strings.Contains(run.Output(), "Interrupt received") })
	release()
	run.Wait()
	w.expectStatus("running", 300, 301, 302)
	// It may have been too late to stop, but it is all or none.
	w.expectSnapshots(len(w.ws.Addresses()), 300, 301, 302)
	w.ws.Destroy()

	run, release = midway()
	run.Kill()
	run.Wait()
	release()
	left := w.descriptions(300)
	w.ws.Write(snapshotOf("[300, 301]")).Apply().ExpectWarning("was found paused")
	w.expectStatus("running", 300, 301, 302)
	w.expectSnapshots(1, 300, 301)
	w.expectSnapshots(0, 302)
	if maps.Equal(left, w.descriptions(300)) {
		t.Error("the killed run's snapshot was kept")
	}
}

func TestASnapshotIsImportedAndNeverConfusedWithAnother(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.byHand(300, 301)
	config := snapshotOf("[300, 301]", "rollback_count = 2")
	got := w.phases(func() { w.ws.Write(config).Apply() })
	if got != "suspend suspend snapshot snapshot resume resume" && got != "suspend suspend snapshot resume snapshot resume" {
		t.Fatalf("Proxmox was asked for %q, want both VMs paused before either snapshot", got)
	}

	other := w.Workspace(t).Write(config)
	other.Try("apply").ExpectError("already has a snapshot named before", `"before/300"`)
	other.Import(address, "before/301")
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
