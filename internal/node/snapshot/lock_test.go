package snapshot_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv/expect"
)

var (
	commandLine   = regexp.MustCompile(`(?m)^  (qm .*)$`)
	quotedCommand = regexp.MustCompile("`(qm [^`]*)`")
)

// runPrinted runs the commands that pattern finds in the errors, in order. Each must succeed.
func (w *world) runPrinted(result *inprocess.Result, pattern *regexp.Regexp) {
	w.t.Helper()
	for _, text := range result.Errors {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			w.qm(strings.Fields(match[1])[1:])
		}
	}
}

// qm makes the calls that Proxmox's command does. The API has none for unlock.
func (w *world) qm(args []string) {
	w.t.Helper()
	if args[0] == "guest" {
		args = args[1:]
	}
	id, err := strconv.Atoi(args[1])
	expect.NoError(w.t, err)
	switch path := w.API.VM(id).Path(); args[0] {
	case "unlock":
		w.Unlock(id)
	case "resume":
		w.API.Do(http.MethodPost, path+"/status/resume")
	case "cmd":
		w.API.Do(http.MethodPost, path+"/agent/"+args[2])
	case "delsnapshot":
		w.API.Do(http.MethodDelete, path+"/snapshot/"+args[2], "force="+map[bool]string{true: "1", false: "0"}[slices.Contains(args, "--force")])
	default:
		w.t.Fatalf("unknown command: qm %s", args)
	}
}

func TestAKilledSnapshotTaskIsAnErrorAndThePrintedCommandsFreeTheVM(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.nodes.Apply(controlPlanes(3)...)
	killed := pvesim.Fault{Method: http.MethodPost, Path: "/202/snapshot$", Times: 1, KillTask: true}
	w.Inject(killed)
	var failure *inprocess.Result
	writes := w.WritesDuring(func() { failure = w.take(200, 201, 202).ExpectError("A failed task left VM 202 locked and paused") })
	if refused := slices.DeleteFunc(writes, func(r pvesim.Request) bool { return !strings.HasSuffix(r.Path, "/202/status/resume") }); len(refused) > 1 {
		t.Errorf("the resume that the lock refuses was tried %d times", len(refused))
	}
	w.expectStatus("running", 200, 201)
	w.expectSnapshots(0, 200, 201)
	w.nodes.ExpectEmptyPlan(controlPlanes(3)...)
	w.take(200, 201, 202).ExpectError("A failed task left VM 202 locked and paused")

	w.runPrinted(failure, commandLine)
	w.expectStatus("running", 202)
	w.expectSnapshots(0, 202)

	// Every VM gets its commands. Whoever only unlocks them leaves the pauses and the half-made snapshots to the next apply.
	killed.Path, killed.Times = "/snapshot$", 3
	w.Inject(killed)
	failure = w.take(200, 201, 202)
	for id := 200; id <= 202; id++ {
		failure.ExpectError(fmt.Sprintf("  qm unlock %[1]d\n  qm resume %[1]d\n", id))
		w.Unlock(id)
	}
	w.nodes.Apply(controlPlanes(3)...)
	w.take(200, 201, 202).ExpectSuccess()
	w.expectStatus("running", 200, 201, 202)
	w.expectSnapshots(1, 200, 201, 202)
}

func TestThePrintedCommandsThawALoneVMAndItsNodeDoesNotWaitForTheLock(t *testing.T) {
	t.Parallel()
	w, n := start(t), worker()
	w.nodes.Apply(n)
	w.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/200/snapshot$", Times: 1, KillTask: true})
	w.take(200).ExpectError("A failed task left VM 200 locked")
	if !w.Frozen(200) {
		t.Fatal("the task was killed before it froze the guest")
	}
	n.Tags = []string{"new"}
	w.runPrinted(w.nodes.TryApply(n).ExpectError("A failed task left VM 200 locked"), commandLine)
	if w.Frozen(200) {
		t.Error("the guest's file systems are still frozen")
	}
	w.nodes.Apply(n)
	w.expectConfig(200, "tags", "new")
}

func TestThePrintedCommandsFinishAFailedRollbackAndAFailedDeletion(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.byHand(300, 301)
	w.API.Configure(301, "scsi1=ceph-vm:1")
	w.take(300, 301).ExpectSuccess()
	w.API.Configure(301, "tags=later")

	w.Inject(pvesim.Fault{Path: "/301/snapshot/before/rollback", Times: 1, FailTask: "rbd error"})
	w.rollBack(1).ExpectError("rbd error", "qm unlock 301", "Do not start the VM")
	w.runPrinted(w.rollBack(1).ExpectError("A failed task left VM 301 locked"), commandLine)
	w.rollBack(1).ExpectSuccess()
	w.expectStatus("running", 300, 301)
	w.expectConfig(301, "tags", "")

	// With one of its disks gone, no plain deletion of the snapshot can succeed.
	disk := w.API.VM(301).Option("scsi1", "")
	w.API.Configure(301, "delete=scsi1")
	w.API.Do(http.MethodDelete, "/nodes/pve1/storage/ceph-vm/content/"+disk)
	failure := w.destroy().ExpectError("A failed task left VM 301 locked", "no longer exists")
	w.runPrinted(failure, commandLine)
	w.runPrinted(failure, quotedCommand)
	w.destroy().ExpectSuccess()
	w.expectSnapshots(0, 300, 301)
	w.expectConfig(301, "lock", "")
}

func TestALockIsWaitedForWhileItsTaskRunsThoughAnEarlierOneFailed(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.byHand(300)
	path, hold := w.API.VM(300).Path()+"/snapshot", make(chan struct{})
	w.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/snapshot$", Times: 1, FailTask: "no space left on device"})
	if err := w.API.TryTask(http.MethodPost, path, "snapname=first"); err == nil {
		t.Fatal("the first snapshot did not fail")
	}
	w.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/snapshot$", Times: 1, HoldTaskMidway: hold})
	expect.NoError(t, w.API.Try(nil, http.MethodPost, path, "snapname=second"))

	// The task ends only after a second look at the VM's tasks.
	w.Inject(pvesim.Fault{Path: "/tasks$", Times: 1})
	w.Inject(pvesim.Fault{Path: "/tasks$", Times: 1, After: func() { close(hold) }})
	w.take(300).ExpectSuccess()
	w.expectSnapshots(2, 300)
}
