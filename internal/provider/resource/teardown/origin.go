package teardown

import (
	"context"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// Seek has nothing to look for: it marks only VMs with the cluster's id.
func (*teardownResource) Seek(context.Context, lifecycle.Stored) (connection.Evidence, error) {
	return connection.Unsure, nil
}
