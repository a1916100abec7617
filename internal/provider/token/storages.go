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
	if err != nil || len(listing.Storages) == 0 { // The apply asks again, as the add-on.
		return
	}
	known := listing.StoragesHolding("images")
	for _, name := range added {
		if !slices.Contains(known, name) {
			problem.Warn(ctx, problem.At(fmt.Sprintf("storages[%q]", name), "No storage "+name+" for volumes is in sight",
				"The apply will fail, unless it makes that storage first or these credentials only lack Datastore.Audit on it. Those that hold volumes are: %s.",
				problem.Choices(known)))
		}
	}
}
