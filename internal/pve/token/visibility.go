package token

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/client/proxmox"
)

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
