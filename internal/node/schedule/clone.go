package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
)

// CloneRequest returns the request that gets a clone closest to this host and storage. Proxmox clones across hosts
// only from and onto shared storage, so the caller may have to migrate the clone afterwards.
func (c *Candidate) CloneRequest(desired spec.Node) proxmox.Clone {
	t, listing := c.Template, c.Listing
	clone := proxmox.Clone{Name: desired.Name, Pool: desired.Pool, Linked: desired.LinkedClone}
	onTemplateHost, _ := listing.Storage(c.Storage.Name, t.Host)
	if onTemplateHost.Available && !clone.Linked {
		clone.Storage, clone.Format = desired.Storage, onTemplateHost.CloneFormat(t.BootDisk())
	}
	ontoShared := clone.Storage == "" || onTemplateHost.Shared
	if t.Host != c.Host.Name && t.Shared(listing) && ontoShared && c.templateReaches() {
		clone.Host = c.Host.Name
	}
	return clone
}

// templateReaches tells whether the host has every storage that the template is on.
func (c *Candidate) templateReaches() bool {
	return !slices.ContainsFunc(c.Template.Settings.Drives(), func(drive proxmox.Drive) bool {
		storage, _ := c.Listing.Storage(drive.Storage(), c.Host.Name)
		return drive.Storage() != "" && !storage.Available
	})
}

// requireTransfer rules out the hosts that a clone's local disks could not migrate to, since a migration converts
// no format.
func (cs *Candidates) requireTransfer(desired spec.Node) error {
	eligible := cs.Eligible()
	if !cs.Exclude(func(candidate *Candidate) string {
		return cmp.Or(cs.whyNoTransfer(candidate, desired.Storage), cs.whyDiskCannotLeave(candidate, desired.Storage))
	}) {
		return nil
	}
	candidate := eligible[0]
	return problem.At("storage", "The disks of "+desired.Name+" cannot reach "+candidate.BootStorageName(desired),
		"On %s: %s. Put a copy of the template on %[1]s or on shared storage, or choose a storage that %[3]s has too.",
		candidate.Host.Name, candidate.whyNot, candidate.Template.Host)
}

func (cs *Candidates) whyNoTransfer(candidate *Candidate, storage string) string {
	t := candidate.Template
	to, known := cs.Listing.Storage(storage, candidate.Host.Name)
	onTemplateHost, _ := cs.Listing.Storage(storage, t.Host)
	if !known || onTemplateHost.Available || t.Host == candidate.Host.Name || !cs.Listing.Online(t.Host) {
		return ""
	}
	for _, drive := range t.Settings.Drives() {
		from, known := cs.Listing.Storage(drive.Storage(), t.Host)
		if known && !from.Shared && drive.Owner() == t.ID && !migrates(drive, from, to) {
			return fmt.Sprintf("Proxmox cannot migrate %s from %s storage to %s", drive.Volume(), from.Type, to.Type)
		}
	}
	return ""
}

// whyDiskCannotLeave is for a clone that is made on the template's own storage, and cannot leave its host.
func (cs *Candidates) whyDiskCannotLeave(candidate *Candidate, storage string) string {
	t, boot := candidate.Template, candidate.Template.BootDisk()
	from, _ := cs.Listing.Storage(boot.Storage(), t.Host)
	onTemplateHost, _ := cs.Listing.Storage(storage, t.Host)
	if t.Host == candidate.Host.Name || !from.BlocksOfflineMigration(boot) || onTemplateHost.Available && storage != from.Name {
		return ""
	}
	return fmt.Sprintf("Proxmox cannot migrate qcow2 disks such as %s off local LVM", boot.Volume())
}

// migrates tells whether Proxmox can move a disk between two storages: ZFS only to ZFS, and qcow2 only to a file.
func migrates(drive proxmox.Drive, from, to proxmox.Storage) bool {
	if from.Type == "zfspool" || to.Type == "zfspool" {
		return from.Type == to.Type
	}
	return !drive.IsQcow2() || to.KeepsQcow2()
}

func (cs *Candidates) requireClone(desired spec.Node) error {
	for _, candidate := range cs.Eligible() {
		disk := candidate.Template.BootDisk()
		storage, _ := cs.Listing.Storage(disk.Storage(), "")
		switch {
		case desired.DiskMiB != 0 && desired.DiskMiB < disk.SizeMiB():
			return problem.At("disk_gib", "The disk of "+desired.Name+" cannot be smaller than the template's",
				"Template %d has %g GiB. Set disk_gib to %[2]g or more.", candidate.Template.ID, spec.GiB(disk.SizeMiB()))
		case !desired.LinkedClone:
		case desired.Storage != "" && desired.Storage != disk.Storage():
			return problem.At("storage", "A linked clone stays on its template's storage",
				"Template %d is on %s. Remove storage, or remove linked_clone.", candidate.Template.ID, disk.Storage())
		case !storage.CanLink():
			return problem.At("linked_clone", "Storage "+storage.Name+" cannot hold linked clones",
				"Proxmox cannot link on %s storage. Remove linked_clone.", storage.Type)
		}
	}
	if cs.Exclude(func(candidate *Candidate) string { return candidate.WhyCannotMigrate(desired) }) {
		return problem.At("hosts", desired.Name+" cannot leave its template's host",
			"On %s: %s. Allow the template's host, or put the template on shared storage.", cs.All[0].Host.Name, cs.All[0].whyNot)
	}
	return nil
}

// WhyCannotMigrate says what keeps a clone from migrating to this host, or is empty.
func (c *Candidate) WhyCannotMigrate(desired spec.Node) string {
	t := c.Template
	if t.Host == c.Host.Name {
		return ""
	}
	if keys := spec.LocalKeys(c.result); len(keys) > 0 {
		c.inherited = true
		return fmt.Sprintf("the template's %s is a device of %s", keys[0], t.Host)
	}
	for _, drive := range c.result.Drives() {
		switch {
		case !inventory.OnLocalStorage(c.Listing, drive):
		case drive.Owner() == 0:
			c.inherited = true
			return fmt.Sprintf("the template's %s is %s, which only %s has. If the template's disk has a system, eject that", drive.Slot, drive.Volume(), t.Host)
		case desired.LinkedClone && !drive.IsCloudInit():
			return fmt.Sprintf("with linked_clone the node depends on %s of %s", drive.Storage(), t.Host)
		}
	}
	return ""
}
