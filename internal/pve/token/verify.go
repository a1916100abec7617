package token

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// poolMembers also refuses a pool that does not exist, on which Proxmox would grant all the same.
func (a *account) poolMembers(ctx context.Context) (vmIDs []int, err error) {
	if a.spec.Pool == "" {
		return nil, nil
	}
	pool, err := a.api.Pool(ctx, a.spec.Pool)
	if err != nil {
		return nil, err
	}
	if pool == nil {
		return nil, problem.At("pool", "The pool "+a.spec.Pool+" does not exist",
			"The token would see no VM. Correct pool, or take it from a pve_pool's name, so that the pool is made first.")
	}
	for _, member := range pool.Members {
		if member.Type == "qemu" {
			vmIDs = append(vmIDs, int(member.VMID))
		}
	}
	return vmIDs, nil
}

// verify logs in as the add-on will. Proxmox filters listings silently, and the add-ons take a VM
// that they cannot see for one that is gone.
func (a *account) verify(ctx context.Context, next Record, members []int) error {
	id := a.spec.TokenID(next.Token)
	addon, err := a.api.WithToken(id, next.Secret)
	if err != nil {
		return err
	}
	var lacks []string
	for _, path := range a.userPaths() {
		held, err := addon.Permissions(ctx, path)
		if err != nil {
			return err
		}
		if missing := slices.DeleteFunc(a.privileges(), held[path].Has); len(missing) > 0 {
			lacks = append(lacks, "lacks "+strings.Join(missing, ", ")+" on "+path)
		}
	}
	listing, err := addon.Listing(ctx)
	if err != nil {
		return err
	}
	// Only a VM that was in the pool before and after the listing must be in it.
	still, err := a.poolMembers(ctx)
	if err != nil {
		return err
	}
	for _, vmID := range members {
		if _, seen := listing.Guests[vmID]; !seen && slices.Contains(still, vmID) && (!a.disks.perVM || slices.Contains(a.disks.vms, vmID)) {
			lacks = append(lacks, fmt.Sprintf("does not see VM %d", vmID))
		}
	}
	if len(lacks) > 0 {
		return problem.New("The token "+id+" does not see what it must",
			"It %s. Look in `pveum acl list` for an entry, such as NoAccess, that overrides the role %s, and remove it.",
			strings.Join(lacks, ", and "), a.spec.Role)
	}
	return a.verifyStorages(listing)
}

func (c *comparison) verifyStorages(listing *proxmox.Listing) error {
	for _, name := range c.spec.Storages {
		attribute := fmt.Sprintf("storages[%q]", name)
		if storage, seen := listing.Storage(name, ""); !seen {
			return problem.At(attribute, "The storage "+name+" does not exist",
				"No host offers it to the token. Correct the name or enable the storage; if this configuration makes it, add depends_on.")
		} else if !storage.Holds("images") {
			return problem.At(attribute, "The storage "+name+" cannot hold volumes",
				"Add the content type images (Disk image) to it, or name another storage.")
		}
	}
	return nil
}

// NodeVM is a VM of the cluster that a token serves.
type NodeVM struct {
	ID           int
	Name         string
	ControlPlane bool
}

func (n NodeVM) String() string { return fmt.Sprintf("%s (VM %d)", n.Name, n.ID) }

// HiddenNodes names the nodes that a client which logs in with the token cannot see.
func HiddenNodes(ctx context.Context, addon *proxmox.Client, nodes []NodeVM) (hidden []string, err error) {
	listing, err := addon.Listing(ctx)
	if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		if _, seen := listing.Guests[n.ID]; !seen {
			hidden = append(hidden, n.String())
		}
	}
	return hidden, nil
}

// NodesOutsidePool names the nodes that a pool lacks. One without a name, or yet to be made, lacks all.
func NodesOutsidePool(ctx context.Context, api *proxmox.Client, name string, nodes []NodeVM) (outside []string, err error) {
	var pool *proxmox.Pool
	if name != "" && len(nodes) > 0 {
		if pool, err = api.Pool(ctx, name); err != nil {
			return nil, err
		}
	}
	for _, n := range nodes {
		if pool == nil || !slices.ContainsFunc(pool.Members, func(in proxmox.PoolMember) bool { return int(in.VMID) == n.ID }) {
			outside = append(outside, n.String())
		}
	}
	return outside, nil
}
