package token

import (
	"context"
	"slices"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// observeScope follows observe, and looks at the VMs. Unless thorough, it keeps to what a refresh can afford.
func (a *account) observeScope(ctx context.Context, thorough bool) error {
	if err := a.observeFormerPools(ctx, thorough); err != nil {
		return err
	}
	return a.observeDisks(ctx, thorough)
}

// observeFormerPools keeps the grant on a pool that the nodes have yet to leave, since the CCM deletes
// the Node of a VM that it cannot see. They often leave in the same apply, so a refresh lets it be.
func (a *account) observeFormerPools(ctx context.Context, thorough bool) error {
	if a.formerPools = nil; a.mark == nil || a.spec.Pool == "" {
		return nil
	}
	for _, path := range without(a.mark.Paths, a.paths()) {
		pool, isPool := strings.CutPrefix(path, "/pool/")
		if !isPool {
			continue
		}
		if thorough {
			if inUse, err := a.poolHasNodes(ctx, pool); err != nil {
				return err
			} else if !inUse {
				continue
			}
		}
		a.formerPools = append(a.formerPools, path)
	}
	return nil
}

func (a *account) poolHasNodes(ctx context.Context, pool string) (bool, error) {
	listing, err := a.api.Listing(ctx)
	if err != nil {
		return false, err
	}
	for _, guest := range slices.DeleteFunc(listing.GuestsByID(), func(g proxmox.Guest) bool { return g.Pool != pool || g.Container || g.Template }) {
		var c candidate
		if err := a.readCandidate(ctx, guest, &c); err != nil || c.unreadable || c.role != "" {
			return true, err
		}
	}
	return false, nil
}

// keptPaths is every path on which a token is to have an ACL.
func (c *comparison) keptPaths() []string {
	return slices.Sorted(slices.Values(slices.Concat(c.paths(), c.formerPools)))
}
