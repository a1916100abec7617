package snapshot_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestARollbackIsCheckedBeforeAnyVMStopsAndFinishedAfterAFailure(t *testing.T) {
	t.Parallel()
	w := start(t, testenv.WithWorld(func(world *pvesim.World) {
		world.Storages = append(world.Storages, pvesim.Storage{ID: "tank", Type: "zfspool", Content: []string{"images"}})
	}))
	w.byHand(300, 301)
	w.API.Configure(301, "scsi1=tank:1")
	w.take(300, 301).ExpectSuccess()
	w.API.Configure(300, "tags=later")
	w.API.Configure(301, "tags=later")
	expect.NoError(t, w.planRollback(t.Context(), 1))

	w.snapshotByHand(300, "on-ceph")
	w.snapshotByHand(301, "on-zfs")
	slot, _ := w.API.AttachCSIVolume(300, "ceph-vm")
	w.expectPhases(func() {
		inprocess.Try(t, func(ctx context.Context) error { return w.applyRollback(ctx, 1) }).
			ExpectError("VM 300 (vm300) has CSI volumes attached", "qm set 300 --delete "+slot).
			ExpectError("Storage tank goes back only", "on-zfs")
	}, "")
	w.API.Configure(300, "delete="+slot)
	w.API.Do(http.MethodDelete, w.API.VM(301).Path()+"/snapshot/on-zfs")

	w.Inject(pvesim.Fault{Path: "/301/snapshot/before/rollback", Times: 1, Status: http.StatusInternalServerError, Message: "storage is offline"})
	w.rollBack(1).ExpectError("storage is offline").ExpectError("The rollback to before is unfinished")
	w.expectStatus("stopped", 300, 301)
	w.expectConfig(301, "tags", "later")

	w.Inject(pvesim.Fault{Path: "/301/status/start", Times: 1, Status: http.StatusInternalServerError, Message: "out of memory"})
	w.rollBack(1).ExpectError("Not all of the VMs have started")
	w.expectConfig(301, "tags", "")
	w.API.Configure(300, "tags=since")
	w.rollBack(1).ExpectSuccess()
	w.expectStatus("running", 300, 301)
	w.expectConfig(300, "tags", "since")
	w.expectIntact().ExpectNoWarnings()
}

func TestAKilledRollbackIsFinishedBeforeANodeStartsItsVM(t *testing.T) {
	t.Parallel()
	w, planes := start(t), controlPlanes(2)
	w.nodes.Apply(planes...)
	w.take(200, 201).ExpectSuccess()
	w.API.Configure(200, "tags=later")
	w.API.Configure(201, "tags=later")
	halfway := pvesim.Fault{Path: "/201/snapshot/before/rollback", Status: http.StatusInternalServerError, Before: func() {
		await.For(t, "the other VM to go back", func() bool { return w.API.VM(200).Config["tags"] == "" })
	}}
	inprocess.KillAt(t, w.Sim, halfway, func(ctx context.Context) { _ = w.applyRollback(ctx, 1) })

	w.expectPhases(func() {
		w.nodes.Apply(planes...)
		w.rollBack(1).ExpectSuccess().ExpectWarning("The rollback to before is unfinished")
	}, "rollback rollback start start")
	w.expectConfig(201, "tags", "")
	w.nodes.ExpectEmptyPlan(planes...)
	w.expectIntact()
}

func TestHAStartsNoVMBeforeAllAreRolledBack(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		w := start(t, release)
		w.byHand(300, 301)
		for _, id := range []int{300, 301} {
			w.API.Do(http.MethodPost, "/cluster/ha/resources", fmt.Sprint("sid=vm:", id))
		}
		w.take(300, 301).ExpectSuccess()
		w.API.Configure(301, "tags=later")

		seen := make(chan string, 8)
		w.Inject(pvesim.Fault{Path: "/rollback$", Before: func() {
			for _, id := range []int{300, 301} {
				seen <- w.status(id) + " and wanted " + w.haState(id)
			}
		}})
		w.rollBack(1).ExpectSuccess()
		if len(seen) != 4 {
			t.Fatalf("%d looks at the VMs, want 4", len(seen))
		}
		for range 4 {
			if state := <-seen; state != "stopped and wanted stopped" {
				t.Errorf("a VM was %s as a rollback began", state)
			}
		}
		w.expectStatus("running", 300, 301)
		w.expectConfig(301, "tags", "")
		if got := w.haState(300) + " " + w.haState(301); got != "started started" {
			t.Errorf("HA now wants them %s", got)
		}
	})
}

func TestARollbackStopsNoVMWhileHAHasOneFrozen(t *testing.T) {
	t.Parallel()
	w := start(t, testenv.WithRelease(9))
	w.byHand(300, 301)
	w.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:301")
	w.take(300, 301).ExpectSuccess()
	await := func(state string) {
		await.For(t, "the HA state "+state, func() bool {
			var status struct{ HA struct{ State string } }
			w.API.Get(&status, w.API.VM(301).Path()+"/status/current")
			return status.HA.State == state
		})
	}
	await("started")
	w.API.Do(http.MethodPost, "/cluster/ha/status/disarm-ha", "resource-mode=freeze")
	await("freeze")

	w.rollBack(1).ExpectError("HA has frozen VM 301", "arm-ha")
	w.expectStatus("running", 300, 301)
}

func (w *world) haState(id int) string {
	var resource struct{ State string }
	w.API.Get(&resource, fmt.Sprint("/cluster/ha/resources/vm:", id))
	return resource.State
}

func (w *world) bootDisk() string { return w.API.VM(200).Option("scsi0", "") }

func TestARollbackPastARebuildBringsTheOldDiskBackAndOutdatesTheNode(t *testing.T) {
	t.Parallel()
	w := start(t)
	running := func(command string, rebuild bool) spec.Node {
		n := worker()
		n.CloudInit.UserData = spec.Document{Attribute: "cloud_init.user_data", Text: "#cloud-config\nruncmd: [" + command + "]\n"}
		n.Rollout = spec.Rollout{Rebuild: rebuild, MaxUnavailable: 1}
		return n
	}
	w.nodes.Apply(running("old", true))
	w.take(200).ExpectSuccess()
	old := w.bootDisk()
	w.nodes.Apply(running("new", true)).ExpectWarning("could not be freed")
	rebuilt := w.bootDisk()

	w.nodes.Apply(running("new", false))
	w.rollBack(1).ExpectSuccess().ExpectWarning("has been rebuilt since", rebuilt)
	if w.bootDisk() != old || old == rebuilt {
		t.Fatalf("the boot disk is %s; it was %s, then %s", w.bootDisk(), old, rebuilt)
	}
	w.expectStatus("running", 200)
	w.nodes.Plan(running("new", true)).ExpectSuccess().ExpectWarning("will be erased")
	w.nodes.Apply(running("old", true))
	expect.Equal(t, "the boot disk", w.bootDisk(), old)
}

func TestANodeIsUpToDateWhenItNamesWhatItsRestoredDiskWasBuiltFrom(t *testing.T) {
	t.Parallel()
	w, n := start(t), worker()
	apply := func(revision, template string, rebuild bool) string {
		n.CloudInit.Revision, n.Template, n.Rollout = revision, template, spec.Rollout{Rebuild: rebuild, MaxUnavailable: 1}
		w.nodes.Apply(n)
		return w.bootDisk()
	}
	w.API.Clone(9001, 9100, "newer", "full=1")
	w.API.Do(http.MethodPost, w.API.VM(9100).Path()+"/template")
	first := apply("b", "ubuntu-shared", true)
	w.take(200).ExpectSuccess()
	if apply("z", "ubuntu-shared", true) == first {
		t.Fatal("the node was not rebuilt")
	}
	w.rollBack(1).ExpectSuccess()
	if apply("b", "ubuntu-shared", true) != first {
		t.Fatal("a revert after the rollback erased the disk")
	}
	if apply("b", "newer", true) == first {
		t.Fatal("the node was not rebuilt from the other template")
	}
	apply("b", "ubuntu-shared", false)
	w.nodes.ExpectEmptyPlan(n)
	w.rollBack(2).ExpectSuccess()
	if apply("b", "ubuntu-shared", true) != first {
		t.Fatal("a revert before the rollback erased the disk")
	}
	w.nodes.ExpectEmptyPlan(n)
	w.expectIntact()
}
