package node

import (
	"context"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

const tidyAttempts = 3

// insist repeats a piece of tidying up whatever its error. Such a failure is only a warning, so no
// later apply comes back for it.
func insist(ctx context.Context, tidy func() error) error {
	attempts := 0
	return wait.Until(ctx, func(context.Context) (bool, error) {
		err := tidy()
		if attempts++; err != nil && attempts < tidyAttempts && !proxmox.IsForbidden(err) && ctx.Err() == nil {
			return false, nil
		}
		return true, err
	})
}
