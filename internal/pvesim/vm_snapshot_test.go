package pvesim_test

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv/await"
)

func TestASnapshotHoldsItsDisks(t *testing.T) {
	t.Parallel()
	c := start(t, pvesim.Options{})
	c.must("POST /nodes/pve1/qemu", "vmid=100", "scsi0=local-lvm:1")
	c.must("POST /nodes/pve1/qemu", "vmid=101")
	c.must("POST "+vm100+"/snapshot", "snapname=before")
	contains(t, c.try("POST "+vm100+"/move_disk", "disk=scsi0", "target-vmid=101"), "used by a snapshot")
	c.must("PUT "+vm100+"/config", "delete=scsi0")
	contains(t, c.try("PUT "+vm100+"/config", "delete=unused0"), "volume is still in use")
	c.must("DELETE " + vm100 + "/snapshot/before")
	c.must("PUT "+vm100+"/config", "delete=unused0")
	lacks(t, c.call("GET /nodes/pve1/storage/local-lvm/content"), "vm-100-disk-0")
}

func TestRollbackStopsTheGuestAndStartsItOnRequest(t *testing.T) {
	t.Parallel()
	c := start(t, pvesim.Options{})
	c.must(cloneLocal, "newid=100")
	c.must("PUT "+vm100+"/config", "agent=1")
	c.must("POST " + vm100 + "/status/start")
	contains(t, c.call("POST "+vm100+"/agent/fsfreeze-freeze"), `"result":2`)
	contains(t, c.call("POST "+vm100+"/agent/fsfreeze-status"), "frozen")
	c.call("POST " + vm100 + "/agent/fsfreeze-thaw")
	c.must("POST "+vm100+"/snapshot", "snapname=before")
	contains(t, c.call("POST "+vm100+"/agent/fsfreeze-status"), "thawed")
	before, _ := c.Guest(100)

	c.must("POST " + vm100 + "/snapshot/before/rollback")
	contains(t, c.call("GET "+vm100+"/status/current"), `"status":"stopped"`)
	c.must("POST "+vm100+"/snapshot/before/rollback", "start=1")
	await.For(t, "the guest to boot", func() bool { _, up := c.Guest(100); return up })
	if after, _ := c.Guest(100); after.InstallID != before.InstallID || after.BootID == before.BootID {
		t.Errorf("want the same system booted anew, got %+v after %+v", after, before)
	}
}

func TestRollbackThatFailsMidwayLeavesTheLock(t *testing.T) {
	t.Parallel()
	c := start(t, pvesim.Options{})
	c.call("POST /nodes/pve1/storage/local-lvm/content", "vmid=9999", "filename=vm-9999-pvc-a", "size=1G")
	c.must("POST /nodes/pve1/qemu", "vmid=100", "scsi0=local-lvm:1", "scsi1=local-lvm:vm-9999-pvc-a")
	c.must("POST "+vm100+"/snapshot", "snapname=before")
	c.must("PUT "+vm100+"/config", "delete=scsi1")
	c.must("DELETE /nodes/pve1/storage/local-lvm/content/vm-9999-pvc-a")
	contains(t, c.try("POST "+vm100+"/snapshot/before/rollback"), "no such logical volume")
	contains(t, c.call("GET "+vm100+"/config"), `"lock":"rollback"`)
}

func TestTheLockOfAKilledSnapshotRefusesEveryWayOutButUnlock(t *testing.T) {
	t.Parallel()
	c := start(t, pvesim.Options{})
	c.must(cloneLocal, "newid=100")
	c.must("POST " + vm100 + "/status/start")
	c.must("POST " + vm100 + "/status/suspend")
	c.Inject(pvesim.Fault{Path: "/snapshot$", Times: 1, KillTask: true})
	contains(t, c.try("POST "+vm100+"/snapshot", "snapname=before"), "unexpected status")
	for _, action := range []string{"resume", "suspend", "stop", "reset", "start"} {
		contains(t, c.try("POST "+vm100+"/status/"+action), "VM is locked (snapshot)")
	}
	contains(t, c.try("DELETE "+vm100+"/snapshot/before", "force=1"), "VM is locked (snapshot)")

	c.Unlock(100)
	c.must("POST " + vm100 + "/status/resume")
	contains(t, c.try("DELETE "+vm100+"/snapshot/before"), "does not exist")
	contains(t, c.call("GET "+vm100+"/config"), `"lock":"snapshot-delete"`)
	c.Unlock(100)
	c.must("DELETE "+vm100+"/snapshot/before", "force=1")
	lacks(t, c.call("GET "+vm100+"/snapshot"), "before")
}
