package inventory

import (
	"context"
	"fmt"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
)

// VolumeOwners asks Proxmox whose the drives' volumes are, where their names do not tell. A volume that the
// credentials may not see has no owner, and so is nobody's to grow or delete.
func (inv *Inventory) VolumeOwners(ctx context.Context, host string, drives []proxmox.Drive) (map[string]int, error) {
	owners, began := map[string]int{}, time.Now()
	for _, drive := range drives {
		if !drive.HidesOwner() || drive.IsLUN() {
			continue
		}
		volume, storage := drive.Volume(), drive.Storage()
		// A volume may be newer than the list that another node of this run has read.
		for _, since := range []time.Time{{}, began} {
			listed, err := inv.volumeOwners.Since(ctx, [2]string{host, storage}, since, func() (map[string]int, error) {
				listed, err := inv.API.VolumeOwners(ctx, host, storage)
				if proxmox.IsForbidden(err) {
					return nil, nil
				}
				return listed, err
			})
			if err != nil {
				return nil, Unreachable(fmt.Sprintf("Cannot tell whose the volume %s is", volume),
					"Only its storage knows, and %s cannot list that: %w. Run again once %s is up there.", host, err, storage)
			}
			if id, found := listed[volume]; found {
				owners[volume] = id
				break
			}
		}
	}
	return owners, nil
}

// AllOwnedBy is VolumeOwners without a request, for a template or a new clone. A clone copies every disk of its
// template, whoever owns it, and so owns all of its own.
func AllOwnedBy(id int, drives []proxmox.Drive) map[string]int {
	owners := map[string]int{}
	for _, drive := range drives {
		if drive.HidesOwner() {
			owners[drive.Volume()] = id
		}
	}
	return owners
}

// ReplicationJobs returns the jobs of each guest.
func (inv *Inventory) ReplicationJobs(ctx context.Context) (map[int][]proxmox.ReplicationJob, error) {
	return inv.replication.Get(ctx, struct{}{}, func() (map[int][]proxmox.ReplicationJob, error) { return inv.API.ReplicationJobs(ctx) })
}
