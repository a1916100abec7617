package schedule

import (
	"cmp"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
)

// requireTransfer is for a clone whose local disks reach their host by a migration, which converts
// nothing.
func (v *Candidates) requireTransfer(desired spec.Node) error {
	open := v.Eligible()
	if !v.Exclude(func(candidate *Candidate) string {
		return cmp.Or(v.whyNoTransfer(candidate, desired.Storage), v.whyDiskCannotLeave(candidate, desired.Storage))
	}) {
		return nil
	}
	candidate := open[0]
	return problem.At("storage", "The disks of "+desired.Name+" cannot reach "+candidate.BootStorageName(desired),
		"On %s: %s. Put a copy of the template on %[1]s or on shared storage, or choose a storage that %[3]s has too.",
		candidate.Host.Name, candidate.whyNot, candidate.Template.Host)
}

func (v *Candidates) whyNoTransfer(candidate *Candidate, storage string) string {
	t := candidate.Template
	to, known := v.Listing.Storage(storage, candidate.Host.Name)
	if beside, _ := v.Listing.Storage(storage, t.Host); !known || beside.Available || t.Host == candidate.Host.Name || !v.Listing.Online(t.Host) {
		return ""
	}
	for _, drive := range t.Settings.Drives() {
		from, known := v.Listing.Storage(drive.Storage(), t.Host)
		if known && !from.Shared && drive.Owner() == t.ID && !migrates(drive, from, to) {
			return fmt.Sprintf("Proxmox cannot migrate %s from %s storage to %s", drive.Volume(), from.Type, to.Type)
		}
	}
	return ""
}

// whyDiskCannotLeave is for a clone that is made on the template's own storage, and cannot leave its host.
func (v *Candidates) whyDiskCannotLeave(candidate *Candidate, storage string) string {
	t := candidate.Template
	boot, _ := proxmox.BootDisk(t.Settings, t.ID)
	from, _ := v.Listing.Storage(boot.Storage(), t.Host)
	beside, _ := v.Listing.Storage(storage, t.Host)
	if t.Host == candidate.Host.Name || !from.BlocksOfflineMigration(boot) || beside.Available && storage != from.Name {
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
