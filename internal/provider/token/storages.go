package token

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/proxmox"
)

// warnOfUnknownStorages does not fail, since another provider may make one in the same apply.
func (r *tokenResource) warnOfUnknownStorages(ctx context.Context, api *proxmox.Client, m, prior *model) {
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
			problem.Warn(ctx, problem.At(fmt.Sprintf("storages[%q]", name), "No storage "+name+" holds volumes",
				"The apply will fail, unless it makes that storage first. Choose from: %s.", problem.Choices(known)))
		}
	}
}

// holds is needed because granting on a storage takes no right to list it.
func holds(ctx context.Context, api *proxmox.Client, storage, privilege string) bool {
	path := "/storage/" + storage
	held, err := api.Permissions(ctx, path)
	return err == nil && held[path].Has(privilege)
}
