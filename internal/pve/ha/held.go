package ha

import (
	"context"

	"terraform-provider-pve/internal/client/proxmox"
)

// Held tells whether anything here has the group's mark, with this claim unless that is empty.
func Held(ctx context.Context, api *proxmox.Client, name, claim string) (bool, error) {
	f, err := find(ctx, api, name, claim)
	return err == nil && (len(f.services)+len(f.placements) > 0 || f.apart != nil), err
}
