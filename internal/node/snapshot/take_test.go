package snapshot_test

import (
	"context"
	"maps"
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv/await"
)

func TestAllVMsArePausedBeforeAnySnapshot(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.byHand(300, 301)
	got := w.phases(func() { w.take(300, 301).ExpectSuccess() })
	if got != "suspend suspend snapshot snapshot resume resume" && got != "suspend suspend snapshot resume snapshot resume" {
		t.Fatalf("Proxmox was asked for %q, want both VMs paused before either snapshot", got)
	}
}

func TestAFailureLeavesNoSnapshotAndNoVMPaused(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.byHand(300, 301, 302)
	last := pvesim.Fault{Method: http.MethodPost, Path: "/302/snapshot$", Times: 1}

	failing := last
	failing.FailTask = "no space left on device"
	w.Inject(failing)
	w.take(300, 301, 302).ExpectError("VM 302", "no space left on device")
	w.expectSnapshots(0, 300, 301, 302)
	w.expectStatus("running", 300, 301, 302)

	// Someone takes the name after the checks. Theirs is not ours to clean up.
	racing := last
	racing.Before = func() {
		_ = w.API.TryTask(http.MethodPost, "/nodes/pve1/qemu/302/snapshot", "snapname=before", "description=theirs")
	}
	w.Inject(racing)
	w.take(300, 301, 302).ExpectError("already used")
	w.expectSnapshots(0, 300, 301)
	if got := w.descriptions(302)["before"]; got != "theirs" {
		t.Fatalf("the other snapshot is now %q", got)
	}
}

// slowTask holds the snapshot of VM 302 midway. The fault that it returns is met once the other
// two VMs are saved and running again.
func (w *world) slowTask() (midway pvesim.Fault, release func()) {
	hold := make(chan struct{})
	w.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/302/snapshot$", Times: 1, HoldTaskMidway: hold})
	return pvesim.Fault{Path: ":qmsnapshot:302:.*/status$", Times: 1, Before: func() {
		await.For(w.t, "the other VMs to be saved and resumed while one's task is slow", func() bool {
			return w.API.VM(302).Config["lock"] != "" && w.status(300) == "running" && w.status(301) == "running"
		})
		w.expectSnapshots(1, 300, 301)
		w.expectStatus("paused", 302)
	}}, func() { close(hold) }
}

func TestAnInterruptLeavesAllSnapshotsOrNoneAndNoVMPaused(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.byHand(300, 301, 302)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	midway, release := w.slowTask()
	midway.After = func() {
		interrupt()
		release()
	}
	w.Inject(midway)
	want := 0
	if w.checkAndTake(ctx, 300, 301, 302) == nil { // It may have been too late to stop.
		want = 1
	}
	w.expectStatus("running", 300, 301, 302)
	w.expectSnapshots(want, 300, 301, 302)
}

func TestWhatAKilledRunLeftIsSweptAway(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.byHand(300, 301, 302)
	midway, release := w.slowTask()
	inprocess.KillAt(t, w.Sim, midway, func(ctx context.Context) { _ = w.checkAndTake(ctx, 300, 301, 302) })
	release()
	left := w.descriptions(300)
	w.take(300, 301).ExpectSuccess().ExpectWarning("was found paused")
	w.expectStatus("running", 300, 301, 302)
	w.expectSnapshots(1, 300, 301)
	w.expectSnapshots(0, 302)
	if maps.Equal(left, w.descriptions(300)) {
		t.Error("the killed run's snapshot was kept")
	}
}
