package schedule

import (
	"cmp"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
)

// CloneRequest is the clone request that gets nearest to the site. Proxmox clones across hosts only from
// and onto shared storage; travel does the rest.
func (c *Candidate) CloneRequest(desired spec.Node) proxmox.Clone {
	t, listing := c.Template, c.Listing
	clone := proxmox.Clone{Name: desired.Name, Pool: desired.Pool, Linked: desired.LinkedClone}
	onTemplateHost, _ := listing.Storage(c.Storage.Name, t.Host)
	if onTemplateHost.Available && !clone.Linked {
		boot, _ := proxmox.BootDisk(t.Settings, t.ID)
		clone.Storage, clone.Format = desired.Storage, onTemplateHost.CloneFormat(boot)
	}
	ontoShared := clone.Storage == "" || onTemplateHost.Shared
	if t.Host != c.Host.Name && t.Shared(listing) && ontoShared && c.templateReaches() {
		clone.Host = c.Host.Name
	}
	return clone
}

// templateReaches tells whether the site has every storage that the template is on.
func (c *Candidate) templateReaches() bool {
	for _, drive := range c.Template.Settings.Drives() {
		if storage, _ := c.Listing.Storage(drive.Storage(), c.Host.Name); drive.Storage() != "" && !storage.Available {
			return false
		}
	}
	return true
}

// requireTransfer is for a clone whose local disks reach their host by a migration, which converts
// nothing.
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
	if onTemplateHost, _ := cs.Listing.Storage(storage, t.Host); !known || onTemplateHost.Available || t.Host == candidate.Host.Name || !cs.Listing.Online(t.Host) {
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
	t := candidate.Template
	boot, _ := proxmox.BootDisk(t.Settings, t.ID)
	from, _ := cs.Listing.Storage(boot.Storage(), t.Host)
	onTemplateHost, _ := cs.Listing.Storage(storage, t.Host)
	if t.Host == candidate.Host.Name || !from.BlocksOfflineMigration(boot) || onTemplateHost.Available && storage != from.Name {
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
