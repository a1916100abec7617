package token

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// checkNewStorages refuses only the module's. A bare token may depend on a storage that the same apply makes.
func (r *tokenResource) checkNewStorages(ctx context.Context, api *proxmox.Client, m, prior *model) {
	added := m.spec(r.addon).Storages
	if prior != nil {
		added = slices.DeleteFunc(added, func(name string) bool { return prior.Storages.Elements()[name] != nil })
	}
	if len(added) == 0 {
		return
	}
	listing, err := api.Listing(ctx)
	if err != nil { // The apply asks again, as the add-on.
		return
	}
	known := listing.StoragesHolding("images")
	for _, name := range added {
		if !slices.Contains(known, name) && holds(ctx, api, name, "Datastore.Audit") {
			p := problem.At(fmt.Sprintf("storages[%q]", name), "No storage "+name+" holds volumes",
				"Create that storage first, or choose from: %s.", problem.Choices(known))
			if r.Connections.HoldBackFor(ctx, "csi "+m.Cluster.ValueString(), p) != nil {
				problem.Warn(ctx, p)
			}
		}
	}
}

// holds is needed because granting on a storage takes no right to list it.
func holds(ctx context.Context, api *proxmox.Client, storage, privilege string) bool {
	path := "/storage/" + storage
	held, err := api.Permissions(ctx, path)
	return err == nil && held[path].Has(privilege)
}
