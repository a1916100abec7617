package token

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node"
)

const (
	// driverVMID is the owner in the names of the CSI driver's volumes.
	driverVMID = 9999
	mostNamed  = 20
)

// warnOfNeighbours says whose disks share the token's storages. The driver needs Datastore.Allocate,
// with which Proxmox skips the check of a volume's owner. reader is who lists the volumes.
func (r *tokenResource) warnOfNeighbours(ctx context.Context, api, reader *proxmox.Client, m *model, storages []string) {
	listing, err := api.Listing(ctx)
	if err != nil || len(storages) == 0 {
		return
	}
	members, _ := r.clusterNodes(ctx, m) // Without them, the workers are named too.
	for _, storage := range storages {
		owners, complete := storageOwners(ctx, reader, storage)
		whose := describeOwners(owners, members, listing)
		if !complete {
			whose = append(whose, "any guest whose disks the provider cannot list now")
		}
		if len(whose) > 0 {
			problem.Warn(ctx, problem.At(fmt.Sprintf("storages[%q]", storage), "The CSI token reaches other disks on "+storage,
				"Whoever can read the driver's Secret can attach or delete every disk there, including those of %s. "+
					"To prevent that, give the driver a storage that holds only its volumes and the workers' disks.", strings.Join(whose, ", ")))
		}
	}
}

// reachedStorages is the named ones, or else all that hold disks.
func (r *tokenResource) reachedStorages(ctx context.Context, api *proxmox.Client, m *model) []string {
	if !m.Storages.IsNull() {
		return m.spec(r.addon).Storages
	}
	listing, err := api.Listing(ctx)
	if err != nil {
		return nil
	}
	return slices.Compact(listing.StoragesHolding("images"))
}

// warnOfHiddenNeighbours asks with the new token where the provider's credentials could not.
func (r *tokenResource) warnOfHiddenNeighbours(ctx context.Context, api *proxmox.Client, m *model) {
	if driver, err := api.WithToken(m.TokenID.ValueString(), m.TokenSecret.ValueString()); err == nil {
		hidden := slices.DeleteFunc(r.reachedStorages(ctx, driver, m), func(storage string) bool { return holds(ctx, api, storage, "Datastore.Allocate") })
		r.warnOfNeighbours(ctx, api, driver, m, hidden)
	}
}

func storageOwners(ctx context.Context, reader *proxmox.Client, name string) (owners []int, complete bool) {
	listing, err := reader.Listing(ctx)
	if err != nil {
		return nil, false
	}
	complete = holds(ctx, reader, name, "Datastore.Allocate")
	seen := map[int]bool{}
	for _, storage := range listing.Storages {
		if storage.Name != name || !storage.Available || !listing.Online(storage.Host) {
			continue
		}
		ids, err := reader.StorageOwners(ctx, storage.Host, name)
		complete = complete && err == nil
		for _, id := range ids {
			seen[id] = true
		}
		if storage.Shared && err == nil {
			break
		}
	}
	return slices.Sorted(maps.Keys(seen)), complete
}

// describeOwners puts the control planes first, and leaves out the cluster's workers and volumes.
func describeOwners(owners []int, members []node.Member, listing *proxmox.Listing) []string {
	var planes, others []string
	for _, id := range owners {
		i := slices.IndexFunc(members, func(m node.Member) bool { return m.ID == id })
		guest, listed := listing.Guests[id]
		switch {
		case i >= 0 && members[i].Role == node.ControlPlane:
			planes = append(planes, fmt.Sprintf("the control plane %s (VM %d)", members[i].Name, id))
		case i >= 0, id == driverVMID && !listed:
		case listed && !guest.Nameless():
			others = append(others, fmt.Sprintf("%s (VM %d)", guest.Name, id))
		default:
			others = append(others, fmt.Sprintf("VM %d", id))
		}
	}
	if len(others) > mostNamed {
		others = append(others[:mostNamed], fmt.Sprintf("%d more", len(others)-mostNamed))
	}
	return append(planes, others...)
}
