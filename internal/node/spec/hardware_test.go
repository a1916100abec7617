package spec

import (
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
)

func TestDisksBypassTheHostsCacheExceptOnBtrfs(t *testing.T) {
	for kind, want := range map[string]string{"dir": "none", "btrfs": ""} {
		storage := proxmox.Storage{Name: "disks", Type: kind}
		listing := &proxmox.Listing{Storages: []proxmox.Storage{storage}}
		first := Node{}.FirstHardware(listing, proxmox.Settings{"scsi0": "disks:120/vm-120-disk-0.raw,cache=unsafe"}, 120)
		for what, disk := range map[string]proxmox.Properties{"cloned": first.Properties("scsi0"), "new": proxmox.NewDisk(storage, "1", "data")} {
			if got := disk.Get("cache"); got != want || len(disk) == 0 {
				t.Errorf("a %s disk on %s is %q, want the cache mode %q", what, kind, disk, want)
			}
		}
	}
}
