package inventory

import (
	"context"

	"terraform-provider-pve/internal/client/proxmox"
)

// HostCapacity is a host with what placement counts on it.
type HostCapacity struct {
	proxmox.Host
	CommittedMiB int64
	Storages     []proxmox.Storage
}

// Hosts also returns the Proxmox version. It goes by the listing, so a guest made in the last ten seconds is not yet counted.
func (inv *Inventory) Hosts(ctx context.Context) ([]HostCapacity, string, error) {
	listing, err := inv.RecentListing(ctx)
	if err != nil {
		return nil, "", err
	}
	committed := map[string]int64{}
	for _, guest := range ListedGuests(listing) {
		committed[guest.Host] += guest.MemoryMiB
	}
	hosts := make([]HostCapacity, len(listing.Hosts))
	for i, host := range listing.Hosts {
		hosts[i] = HostCapacity{Host: host, CommittedMiB: committed[host.Name]}
		for _, storage := range listing.Storages {
			if storage.Host == host.Name {
				hosts[i].Storages = append(hosts[i].Storages, storage)
			}
		}
	}
	version, err := inv.API.Version(ctx)
	return hosts, version, err
}
