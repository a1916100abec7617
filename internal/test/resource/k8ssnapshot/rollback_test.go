package k8ssnapshot_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
)

func count(n int) string { return fmt.Sprint("rollback_count = ", n) }

func TestARollbackStopsAllRollsAllBackAndStartsAllOnce(t *testing.T) {
	t.Parallel()
	w := start(t)
	const older, newer = "tags = [\"old\"]\ndisk_gib = 10\nmemory_mib = 1024", "tags = [\"new\"]\ndisk_gib = 20\nmemory_mib = 2048"
	config := func(planes, rollbacks int, lines ...string) *testenv.Workspace {
		return w.ws.Write(controlPlanes(planes, lines...) + snapshotOf(allControlPlanes, count(rollbacks)))
	}
	config(3, 0, older).Apply()
	w.ws.ExpectEmptyPlan()
	config(3, 0, newer).Apply()

	config(3, 1, newer).Plan().ExpectWarning("loses everything since", "200, 201, 202", "That includes etcd", "scsi0, tags")
	w.expectPhases(func() { w.ws.Apply(testenv.PlanFile) }, "shutdown shutdown shutdown rollback rollback rollback start start start")
	w.expectStatus("running", 200, 201, 202)
	w.expectConfig(201, "tags", "old")
	w.ws.Plan().ExpectActions(map[string]string{"pve_k8s_node_vm.cp[0]": "update", "pve_k8s_node_vm.cp[1]": "update", "pve_k8s_node_vm.cp[2]": "update"})

	w.expectPhases(func() {
		config(3, 0, older).Apply()
		config(3, 1, older).Apply().ExpectWarning("Nothing will be rolled back", "set it to 2")
	}, "")
	w.ws.ExpectEmptyPlan()

	w.ws.Write(controlPlanes(3, older) + snapshotOf("[200, 201]", count(1))).Try("apply").ExpectError("VM 202 (cp-2) still exists")
	w.expectSnapshots(1, 202)
	taken := w.descriptions(200)["before"]
	config(1, 1, older).Apply()
	if w.descriptions(200)["before"] != taken {
		t.Error("the scale-down changed the snapshot of the VM that stays")
	}
	config(1, 2, older).Try("plan").ExpectError("would leave etcd without a quorum")
}

func TestARollbackIsCheckedBeforeAnyVMStopsAndFinishedAfterAFailure(t *testing.T) {
	t.Parallel()
	w := start(t, testenv.WithWorld(func(world *pvesim.World) {
		world.Storages = append(world.Storages, pvesim.Storage{ID: "tank", Type: "zfspool", Content: []string{"images"}})
	}))
	w.byHand(300, 301)
	w.API.Configure(301, "scsi1=tank:1")
	w.ws.Write(snapshotOf("[300, 301]")).Apply()
	w.API.Configure(300, "tags=later")
	w.API.Configure(301, "tags=later")
	w.ws.Write(snapshotOf("[300, 301]", count(1))).Plan()

	w.snapshotByHand(300, "on-ceph")
	w.snapshotByHand(301, "on-zfs")
	slot, _ := w.API.AttachCSIVolume(300, "ceph-vm")
	w.expectPhases(func() {
		w.ws.Try("apply", testenv.PlanFile).ExpectError("VM 300 (vm300) has CSI volumes attached", "qm set 300 --delete "+slot).
			ExpectError("Storage tank goes back only", "on-zfs")
	}, "")
	w.API.Configure(300, "delete="+slot)
	w.API.Do(http.MethodDelete, w.API.VM(301).Path()+"/snapshot/on-zfs")

	w.Inject(pvesim.Fault{Path: "/301/snapshot/before/rollback", Times: 1, Status: http.StatusInternalServerError, Message: "storage is offline"})
	w.ws.Try("apply").ExpectError("storage is offline").ExpectError("The rollback to before is unfinished")
	w.expectStatus("stopped", 300, 301)
	w.expectConfig(301, "tags", "later")

	w.Inject(pvesim.Fault{Path: "/301/status/start", Times: 1, Status: http.StatusInternalServerError, Message: "out of memory"})
	w.ws.Try("apply").ExpectError("Not all of the VMs have started")
	w.expectConfig(301, "tags", "")
	w.API.Configure(300, "tags=since")
	w.ws.Apply()
	w.expectStatus("running", 300, 301)
	w.expectConfig(300, "tags", "since")
	w.ws.ExpectEmptyPlan().ExpectNoWarnings()
}

func TestAKilledRollbackIsFinishedBeforeANodeStartsItsVM(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.ws.Write(controlPlanes(2) + snapshotOf(allControlPlanes)).Apply()
	w.API.Configure(200, "tags=later")
	w.API.Configure(201, "tags=later")
	hold, arrived := make(chan struct{}), make(chan struct{}, 1)
	w.Inject(pvesim.Fault{Path: "/201/snapshot/before/rollback", Times: 1, Before: func() { arrived <- struct{}{} }, Hold: hold, Status: http.StatusInternalServerError})
	run := w.ws.Write(controlPlanes(2) + snapshotOf(allControlPlanes, count(1))).Start("apply")
	await.For(t, "one VM to go back", func() bool { return w.API.VM(200).Config["tags"] == "" })
	await.For(t, "the other's request", func() bool { return len(arrived) > 0 })
	run.Kill()
	run.Wait()
	close(hold)
	await.For(t, "the held request to be refused", func() bool {
		return slices.ContainsFunc(w.Requests(), func(r pvesim.Request) bool { return strings.HasSuffix(r.Path, "/201/snapshot/before/rollback") })
	})

	w.expectPhases(func() { w.ws.Apply().ExpectWarning("The rollback to before is unfinished") }, "rollback rollback start start")
	w.expectConfig(201, "tags", "")
	w.ws.ExpectEmptyPlan()
}

func TestHAStartsNoVMBeforeAllAreRolledBack(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		w := start(t, release)
		w.byHand(300, 301)
		for _, id := range []int{300, 301} {
			w.API.Do(http.MethodPost, "/cluster/ha/resources", fmt.Sprint("sid=vm:", id))
		}
		w.ws.Write(snapshotOf("[300, 301]")).Apply()
		w.API.Configure(301, "tags=later")

		seen := make(chan string, 8)
		w.Inject(pvesim.Fault{Path: "/rollback$", Before: func() {
			for _, id := range []int{300, 301} {
				seen <- w.status(id) + " and wanted " + w.haState(id)
			}
		}})
		w.ws.Write(snapshotOf("[300, 301]", count(1))).Apply()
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
	w.ws.Write(snapshotOf("[300, 301]")).Apply()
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

	w.ws.Write(snapshotOf("[300, 301]", count(1))).Try("apply").ExpectError("HA has frozen VM 301", "arm-ha")
	w.expectStatus("running", 300, 301)
}

func (w *world) haState(id int) string {
	var resource struct{ State string }
	w.API.Get(&resource, fmt.Sprint("/cluster/ha/resources/vm:", id))
	return resource.State
}

func TestARollbackPastARebuildBringsTheOldDiskBackAndOutdatesTheNode(t *testing.T) {
	t.Parallel()
	w := start(t)
	config := func(version string, rebuild bool, rollbacks int) *testenv.Workspace {
		return w.ws.Write(nodes("w", 200, 1, `cloud_init = { user_data = "#cloud-config\nruncmd: [`+version+`]\n" }`,
			fmt.Sprintf("rollout = { rebuild = %t }", rebuild)) + snapshotOf("pve_k8s_node_vm.w[*].vm_id", count(rollbacks)))
	}
	disk := func() string { return w.API.VM(200).Option("scsi0", "") }
	config("old", true, 0).Apply()
	old := disk()
	config("new", true, 0).Apply().ExpectWarning("could not be freed")
	rebuilt := disk()

	config("new", false, 1).Apply().ExpectWarning("has been rebuilt since", rebuilt)
	if disk() != old || old == rebuilt {
		t.Fatalf("the boot disk is %s; it was %s, then %s", disk(), old, rebuilt)
	}
	w.expectStatus("running", 200)
	if plan := config("new", true, 1).Plan(); !strings.Contains(plan.String(), "will be erased") {
		t.Errorf("the node passes for rebuilt:\n%s", plan)
	}
	config("old", true, 1).Apply()
	if disk() != old {
		t.Errorf("the restored disk %s gave way to %s", old, disk())
	}
}
