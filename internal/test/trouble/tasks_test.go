package trouble_test

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
)

const diskTemplate = `resource "pve_k8s_template" "t" {
	name    = "t"
	storage = "ceph-vm"
	image   = { path = "disk" }
}
`

func writeDisk(ws *testenv.Workspace) { ws.WriteFile("disk", string(testenv.QCOW2(3))) }

func TestATaskThatEndsInWarningsHasSucceededAndShowsThem(t *testing.T) {
	t.Parallel()
	const (
		odd  = "the thin pool is overcommitted"
		more = `resource "pve_k8s_snapshot" "s" {
			name   = "before"
			vm_ids = [pve_k8s_node_vm.w.vm_id]
		}
		resource "pve_sdn_network" "n" {
			name = "k8s"
			cidr = "10.50.0.0/24"
		}
		`
	)
	sim := testenv.Start(t)
	sim.Inject(pvesim.Fault{TaskWarnings: []string{odd}})
	ws := reattach.Provider(t, sim.Workspace(t)).Write(diskTemplate + worker("disk_gib = 20"))
	writeDisk(ws)
	ws.Apply().ExpectWarning(workerAddress, "qmclone", odd).ExpectWarning(workerAddress, "qmstart", odd).
		ExpectWarning("pve_k8s_template.t", "qmcreate", odd)
	ws.Write(diskTemplate+worker("disk_gib = 30")+more).Apply().
		ExpectWarning(workerAddress, "resize", odd).ExpectWarning("pve_k8s_snapshot.s", "qmsnapshot", odd).
		ExpectWarning("pve_sdn_network.n", odd)
	if size := sim.API.VMNamed("w").Option("scsi0", "size"); size != "30G" {
		t.Errorf("the disk has %s", size)
	}
	node, template := ws.Resource(workerAddress).Get("vm_id"), ws.Resource("pve_k8s_template.t").Get("vm_ids.pve1")
	ws.Destroy().ExpectWarning("qmdelsnapshot", odd).
		ExpectWarning("qmdestroy "+node.String(), odd).ExpectWarning("qmdestroy "+template.String(), odd)
	wantVMs(t, sim)
}

func TestAFailedTaskShowsTheTailOfItsLog(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: `/(qemu|status/start)$`, FailTask: "no space left on device"})
	ws := reattach.Provider(t, sim.Workspace(t)).Write(diskTemplate + worker())
	writeDisk(ws)
	const last = "TASK ERROR: no space left on device"
	ws.Try("apply").ExpectError(workerAddress, "qmstart", "The log of UPID:", last).
		ExpectError("pve_k8s_template.t", "qmcreate", "The log of UPID:", last)
	if !ws.Resource(workerAddress).Tainted {
		t.Error("the node that did not start is not tainted")
	}
}
