package trouble_test

import (
	"crypto/sha256"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestASharedTemplateMovedOffItsDeadHostServesNewNodes(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	ws := reattach.Provider(t, sim.Workspace(t)).Write(diskTemplate)
	writeDisk(ws)
	ws.Apply()
	ids := ws.Resource("pve_k8s_template.t").Get("vm_ids")
	const dead, living = "pve1", "pve2"
	id := ids.Get(dead).Int()
	sim.TakeDown(dead)

	ws.Write(diskTemplate+`resource "pve_k8s_node_vm" "w" {
		cluster  = "test"
		name     = "w"
		template = pve_k8s_template.t.ref
	}`).Try("apply").ExpectError("may be on a host that is down", "/etc/pve/nodes/"+dead+"/qemu-server")
	sim.MoveConfigFile(id, living)
	ws.Apply()
	wantVMs(t, sim, "w")
	expect.Equal(t, "the template on "+living, ws.Resource("pve_k8s_template.t").Get("vm_ids").Get(living).Int(), id)

	sim.BringUp(dead)
	ws.ExpectEmptyPlan()
}

func TestCtrlCDuringADownloadLeavesNoFile(t *testing.T) {
	t.Parallel()
	disk := testenv.QCOW2(3)
	var stalled atomic.Bool
	resumed := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(disk[:len(disk)/2])
		stalled.Store(true)
		select {
		case <-resumed:
		case <-r.Context().Done():
		}
		_, _ = w.Write(disk[len(disk)/2:])
	}))
	t.Cleanup(server.Close)
	sim := testenv.Start(t)
	before := sim.API.Volumes("pve1", "local")
	ws := reattach.Provider(t, sim.Workspace(t)).Writef(`resource "pve_k8s_template" "t" {
		name    = "t"
		storage = "ceph-vm"
		image   = { url = "%s/node.qcow2", checksum = "sha256:%x" }
	}`, server.URL, sha256.Sum256(disk))
	interruptWhen(t, ws, "apply", stalled.Load).ExpectError("pve_k8s_template.t", "was interrupted")
	close(resumed)
	await.For(t, "the host to finish by itself", func() bool { return len(sim.API.Volumes("pve1", "local")) > len(before) })
	ws.Apply()
	ws.ExpectEmptyPlan()
	if after := sim.API.Volumes("pve1", "local"); !slices.Equal(after, before) {
		t.Errorf("the storage holds %q, and held %q", after, before)
	}
}
