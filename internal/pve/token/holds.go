package token

import (
	"context"

	"terraform-provider-pve/internal/client/proxmox"
)

// Holds tells whether this Proxmox has a user with the state's owner or token, and whether it has
// anything that a refresh would keep in the state.
func Holds(ctx context.Context, api *proxmox.Client, spec Spec, held Held) (own, found bool, err error) {
	a := &account{api: api, spec: spec, held: held}
	if err := a.observe(ctx); err != nil {
		return false, false, err
	}
	if a.user != nil && a.ownsUser() {
		return held.Owner != "" || !a.refused, true, nil
	}
	report, err := Read(ctx, api, spec, held)
	return false, report != nil, err
}
