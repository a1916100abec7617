package schedule

import (
	"context"
	"slices"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
)

// WithNewMACs returns a spec to write NICs from, in which those that the VM does not have yet get an address with
// the datacenter's prefix. It is chosen here because the network config must name it before the NIC exists.
func WithNewMACs(ctx context.Context, inv *inventory.Inventory, desired spec.Node, have proxmox.Settings) spec.Node {
	desired.Networks = slices.Clone(desired.NetworksOn(have))
	for i, n := range desired.Networks {
		if n.MAC == "" && have.NIC(i).MAC() == "" {
			desired.Networks[i].MAC = proxmox.NewMAC(macPrefix(ctx, inv, have))
		}
	}
	return desired
}

// macPrefix takes from a cloned NIC as much as the longest prefix can be, which needs no privilege.
func macPrefix(ctx context.Context, inv *inventory.Inventory, have proxmox.Settings) string {
	if nics := have.NICs(); len(nics) > 0 && nics[0].MAC() != "" {
		return nics[0].MAC()[:len("BC:24:11:0")]
	}
	datacenter, _ := inv.Datacenter(ctx) // If it cannot be read, the prefix is Proxmox's default.
	return datacenter.MACPrefix
}
