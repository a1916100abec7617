package inventory

import (
	"context"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/placement"
)

// Datacenter returns the cluster's options.
func (inv *Inventory) Datacenter(ctx context.Context) (proxmox.Datacenter, error) {
	return inv.datacenter.Get(ctx, struct{}{}, func() (proxmox.Datacenter, error) { return inv.API.Datacenter(ctx) })
}

// AutomaticIDs returns the ids to choose from when the user names none: the preferred ones, unless the
// datacenter's next-id range says otherwise.
func (inv *Inventory) AutomaticIDs(ctx context.Context, preferred placement.IDRange) (placement.IDRange, error) {
	d, err := inv.Datacenter(ctx)
	if err != nil || d.FirstID == 0 {
		return preferred, err
	}
	return preferred.Within(placement.IDRange{From: d.FirstID, To: d.LastID}), nil
}

// HasPrivilege tells whether the credentials have a privilege on a path.
func (inv *Inventory) HasPrivilege(ctx context.Context, path, privilege string) (bool, error) {
	return inv.privileges.Get(ctx, [2]string{path, privilege}, func() (bool, error) {
		held, err := inv.API.Permissions(ctx, path)
		return held[path].Has(privilege), err
	})
}
