package pvesim_test

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv/await"
)

// The calls are those of the CSI driver, which keeps a replicated volume on a VM of its own.
func TestAReplicatedVolumeFollowsItsVMAndKeepsItFromBeingDestroyed(t *testing.T) {
	onFakeClock(t, pvesim.Options{World: worldWithEveryStorage()}, func(t *testing.T, c *cluster) {
		replicate := func(id, target string) string {
			return c.try("POST /cluster/replication", "id="+id, "type=local", "disable=0", "target="+target, "schedule=*/15")
		}
		contains(t, replicate("100-0", "pve2"), "Guest '100' does not exist.")
		c.must("POST /nodes/pve1/qemu", "vmid=100", "scsihw=virtio-scsi-single")
		contains(t, replicate("100-0", "pve2"), "No replicatable volumes found")
		c.call("POST /nodes/pve1/storage/zfspool/content", "vmid=100", "filename=vm-100-pvc-a", "size=1G")
		c.must("POST "+vm100+"/config", "scsi1=zfspool:vm-100-pvc-a,replicate=1,backup=1")
		contains(t, replicate("100-0", "pve1"), "Source and target must not be identical")
		contains(t, replicate("100-0", "pve2"), "OK")
		contains(t, replicate("100-1", "pve2"), "to target 'local/pve2' already exists")
		contains(t, c.try("PUT "+vm100+"/config", "scsi2=local-lvm:1"), "cannot add non-replicatable volume")

		c.must("POST "+vm100+"/migrate", "target=pve2")
		contains(t, c.call("GET /nodes/pve1/replication", "guest=100"), "[]")
		contains(t, c.call("GET /nodes/pve2/replication", "guest=100"), `"guest":100`, `"id":"100-0"`, `"target":"pve1"`)
		contains(t, c.try("DELETE /nodes/pve2/qemu/100"), "There is a replication job '100-0'")
		contains(t, c.try("DELETE /cluster/replication/100-7"), "no such job")
		c.must("DELETE /cluster/replication/100-0")
		await.For(t, "the job to go", func() bool { return c.call("GET /cluster/replication") == "[]" })
		c.must("DELETE /nodes/pve2/qemu/100")
	})
}
