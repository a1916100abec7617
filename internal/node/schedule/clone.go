package schedule

import (
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
)

// CloneRequest is the clone request that gets nearest to the site. Proxmox clones across hosts only from
// and onto shared storage; travel does the rest.
func (candidate *Candidate) CloneRequest(desired spec.Node) proxmox.Clone {
	t, listing := candidate.Template, candidate.Listing
	clone := proxmox.Clone{Name: desired.Name, Pool: desired.Pool, Linked: desired.LinkedClone}
	beside, _ := listing.Storage(candidate.Storage.Name, t.Host)
	if beside.Available && !clone.Linked {
		boot, _ := proxmox.BootDisk(t.Settings, t.ID)
		clone.Storage, clone.Format = desired.Storage, beside.CloneFormat(boot)
	}
	ontoShared := clone.Storage == "" || beside.Shared
	if t.Host != candidate.Host.Name && t.Shared(listing) && ontoShared && candidate.templateReaches() {
		clone.Host = candidate.Host.Name
	}
	return clone
}

// templateReaches tells whether the site has every storage that the template is on.
func (candidate *Candidate) templateReaches() bool {
	for _, drive := range candidate.Template.Settings.Drives() {
		if storage, _ := candidate.Listing.Storage(drive.Storage(), candidate.Host.Name); drive.Storage() != "" && !storage.Available {
			return false
		}
	}
	return true
}
