package token

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/placement"
)

const mostOwnersNamed = 20

// DiskStorages names the storages that hold disks, which a CSI token that names none can reach.
func DiskStorages(ctx context.Context, api *proxmox.Client) []string {
	listing, err := api.Listing(ctx)
	if err != nil {
		return nil
	}
	return slices.Compact(listing.StoragesHolding("images"))
}

// MissingStorages has a problem for each name that is proven not to be a storage for disks.
func MissingStorages(ctx context.Context, api *proxmox.Client, names []string) (missing []*problem.Problem) {
	if len(names) == 0 {
		return nil
	}
	listing, err := api.Listing(ctx)
	if err != nil { // The apply asks again, as the add-on.
		return nil
	}
	known := listing.StoragesHolding("images")
	for _, name := range names {
		// Granting on a storage takes no right to list it.
		if !slices.Contains(known, name) && hasStoragePrivilege(ctx, api, name, "Datastore.Audit") {
			missing = append(missing, problem.At(fmt.Sprintf("storages[%q]", name), "No storage "+name+" holds volumes",
				"Create that storage first, or choose from: %s.", problem.Choices(known)))
		}
	}
	return missing
}

// SeesAllDisks reports whether a listing of the storage shows this caller every guest's disks.
func SeesAllDisks(ctx context.Context, api *proxmox.Client, storage string) bool {
	return hasStoragePrivilege(ctx, api, storage, "Datastore.Allocate")
}

func hasStoragePrivilege(ctx context.Context, api *proxmox.Client, storage, privilege string) bool {
	path := "/storage/" + storage
	held, err := api.Permissions(ctx, path)
	return err == nil && held[path].Has(privilege)
}

// WarnOfOtherDisks says whose disks share a CSI token's storages. The driver needs Datastore.Allocate,
// with which Proxmox skips the check of a volume's owner. reader is who lists the volumes.
func WarnOfOtherDisks(ctx context.Context, api, reader *proxmox.Client, storages []string, nodes []NodeVM) {
	listing, err := api.Listing(ctx)
	if err != nil {
		return
	}
	for _, storage := range storages {
		owners, complete := storageOwners(ctx, reader, storage)
		whose := describeOwners(owners, nodes, listing)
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

func storageOwners(ctx context.Context, reader *proxmox.Client, name string) (owners []int, complete bool) {
	listing, err := reader.Listing(ctx)
	if err != nil {
		return nil, false
	}
	complete = SeesAllDisks(ctx, reader, name)
	for _, storage := range listing.Storages {
		if storage.Name != name || !storage.Available || !listing.Online(storage.Host) {
			continue
		}
		ids, err := reader.StorageOwners(ctx, storage.Host, name)
		complete = complete && err == nil
		owners = append(owners, ids...)
		if storage.Shared && err == nil {
			break
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(owners))), complete
}

// describeOwners puts the control planes first, and leaves out the cluster's workers and volumes.
func describeOwners(owners []int, nodes []NodeVM, listing *proxmox.Listing) []string {
	var planes, others []string
	for _, id := range owners {
		i := slices.IndexFunc(nodes, func(n NodeVM) bool { return n.ID == id })
		guest, listed := listing.Guests[id]
		switch {
		case i >= 0 && nodes[i].ControlPlane:
			planes = append(planes, "the control plane "+nodes[i].String())
		case i >= 0, id == placement.CSIOwnerID && !listed:
		case listed && !guest.Nameless():
			others = append(others, fmt.Sprintf("%s (VM %d)", guest.Name, id))
		default:
			others = append(others, fmt.Sprintf("VM %d", id))
		}
	}
	if len(others) > mostOwnersNamed {
		others = append(others[:mostOwnersNamed], fmt.Sprintf("%d more", len(others)-mostOwnersNamed))
	}
	return append(planes, others...)
}
