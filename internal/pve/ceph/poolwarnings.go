package ceph

import (
	"context"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// WarnOfExistingPool says what using a pool that exists would change, and what is amiss with it.
func WarnOfExistingPool(ctx context.Context, found *proxmox.CephPool, want proxmox.CephPoolSettings) {
	if changes := describeChanges(found.CephPoolSettings, want); len(changes) > 0 {
		problem.Warn(ctx, problem.At("pool", "The existing Ceph pool "+found.Name+" will be changed",
			"Applying changes its %s, for all who use it, and Ceph may move data. To leave a setting as it is, remove it from pool.", strings.Join(changes, ", ")))
	}
	if want.MinSize < 2 {
		problem.Warn(ctx, problem.At("pool", "The Ceph pool "+found.Name+" risks its data",
			"With its min_size of 1, Ceph confirms writes that are on one disk alone. Set pool.min_size to 2."))
	}
	if len(found.Applications) == 0 {
		problem.Warn(ctx, problem.At("pool.name", "The Ceph pool "+found.Name+" is not initialised for RBD",
			"An existing pool is left as it is. If nothing else uses it, run `rbd pool init %s` on a host.", found.Name))
	}
}

// WarnOfLowMinSize covers what no plan shows: a setting that pool does not name is left as it is found.
func WarnOfLowMinSize(ctx context.Context, pool *proxmox.CephPool) {
	if pool.MinSize >= 2 {
		return
	}
	options := "--min_size 2"
	if pool.Size < 2 {
		options = "--size 3 " + options
	}
	problem.Warn(ctx, problem.New("The Ceph pool "+pool.Name+" risks its data",
		"Its min_size was lowered to %d, so Ceph confirms writes that are on one disk alone. Run `pveceph pool set %s %s` on a host.",
		pool.MinSize, pool.Name, options))
}
