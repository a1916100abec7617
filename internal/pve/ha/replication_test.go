package ha_test

import (
	"fmt"
	"slices"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func startOnZFS(t *testing.T, options ...testenv.Option) (*testenv.Sim, *state) {
	t.Helper()
	return start(t, append(options, testenv.WithTimeScale(0.002),
		testenv.WithWorld(func(w *pvesim.World) {
			w.Storages = append(w.Storages, pvesim.Storage{ID: "tank", Type: "zfspool"})
		}),
		withVM(104, "pve1", "scsi0=tank:vm-104-disk-0,size=4G", "ide2=tank:vm-104-cloudinit,media=cdrom"),
		withVM(105, "pve1", "scsi0=tank:vm-105-disk-0,size=4G", "scsi1=tank:vm-105-disk-1,replicate=0,size=1G"),
		withVM(106, "pve1", "scsi0=tank:vm-106-disk-0,size=4G", "scsi1=tank:vm-9999-pvc-a,size=1G"))...)
}

func TestAVMOnZFSNeedsAJobThatRunsToEachHost(t *testing.T) {
	t.Parallel()
	sim, s := startOnZFS(t)
	s.plan(group(104)).ExpectError("could not start on pve2, pve3", "pvesr create-local-job 104-0 pve2", "replicate = true")
	sim.API.Do("POST", "/cluster/replication", "id=104-0", "type=local", "target=pve2")
	s.plan(group(104)).ExpectError("could not start on pve3", "pvesr create-local-job 104-1 pve3")
	sim.API.Do("POST", "/cluster/replication", "id=104-1", "type=local", "target=pve3", "disable=1")
	s.plan(group(104)).ExpectError("pvesr enable 104-1")
	s.apply(onHosts(group(104), "pve1", "pve2")).ExpectWarning("from replicas")
	s.expectEmptyPlan().ExpectNoWarnings()
}

func TestReplicateMakesTheJobsFromWhichHARecovers(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, s := startOnZFS(t, release)
		sim.API.Do("POST", "/cluster/replication", "id=104-0", "type=local", "target=pve3", "schedule=*/5")
		want := group(104, 105, 106)
		want.Replicate = true
		s.plan(want).ExpectError("VM 105", "replicate=0").ExpectError("VM 106", "not the VM's own")

		want.VMs = []int{104}
		sim.Inject(pvesim.Fault{Method: "POST", Path: "/cluster/replication", Times: 1, DropReply: true})
		s.apply(want)
		var jobs []struct{ ID, Target, Schedule string }
		sim.API.Get(&jobs, "/cluster/replication")
		expect.Equal(t, "the jobs", fmt.Sprint(jobs), "[{104-0 pve3 */5} {104-1 pve2 */1}]")

		await.For(t, "the copy", func() bool { return slices.Contains(sim.API.Volumes("pve2", "tank"), "tank:vm-104-disk-0") })
		settle(sim)
		expect.NoError(t, sim.SetHostDown("pve1", true))
		settle(sim)
		wantVM(t, sim, 104, "pve2", "running")
		expect.NoError(t, sim.SetHostDown("pve1", false))
		s.expectEmptyPlan().ExpectNoWarnings()
	})
}
