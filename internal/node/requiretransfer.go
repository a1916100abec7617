package node

import (
	"cmp"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// requireTransfer is for a clone whose local disks reach their host by a migration, which converts
// nothing.
func (v *survey) requireTransfer(spec Spec) error {
	open := v.open()
	if !v.need(func(here *site) string {
		return cmp.Or(v.whyNoTransfer(here, spec.Storage), v.whyStranded(here, spec.Storage))
	}) {
		return nil
	}
	here := open[0]
	return problem.At("storage", "The disks of "+spec.Name+" cannot reach "+here.bootStorage(spec),
		"On %s: %s. Put a copy of the template on %[1]s or on shared storage, or choose a storage that %[3]s has too.",
		here.host.Name, here.obstacle, here.template.Host)
}

func (v *survey) whyNoTransfer(here *site, storage string) string {
	t := here.template
	to, known := v.listing.Storage(storage, here.host.Name)
	if beside, _ := v.listing.Storage(storage, t.Host); !known || beside.Available || t.Host == here.host.Name || !v.listing.Online(t.Host) {
		return ""
	}
	for _, drive := range t.settings.Drives() {
		from, known := v.listing.Storage(drive.Storage(), t.Host)
		if known && !from.Shared && drive.Owner() == t.ID && !migrates(drive, from, to) {
			return fmt.Sprintf("Proxmox cannot migrate %s from %s storage to %s", drive.Volume(), from.Type, to.Type)
		}
	}
	return ""
}

// whyStranded is for a clone that is made on the template's own storage, and cannot leave its host.
func (v *survey) whyStranded(here *site, storage string) string {
	t := here.template
	boot, _ := bootDisk(t.settings, t.ID)
	from, _ := v.listing.Storage(boot.Storage(), t.Host)
	beside, _ := v.listing.Storage(storage, t.Host)
	if t.Host == here.host.Name || !from.BlocksOfflineMigration(boot) || beside.Available && storage != from.Name {
		return ""
	}
	return fmt.Sprintf("Proxmox cannot migrate qcow2 disks such as %s off local LVM", boot.Volume())
}

// migrates follows the streams that storages export: ZFS has only its own, and qcow2 stays a file.
func migrates(drive proxmox.Drive, from, to proxmox.Storage) bool {
	if from.Type == "zfspool" || to.Type == "zfspool" {
		return from.Type == to.Type
	}
	return !drive.IsQcow2() || to.Type != "lvm" && to.Type != "lvmthin" && to.Type != "rbd"
}
