package ceph

import (
	"context"

	"terraform-provider-pve/internal/client/proxmox"
)

// PendingMinSize returns the min_size that a change of the pool's size has yet to restore, or 0.
func (a *Admin) PendingMinSize(ctx context.Context, client string, pool *proxmox.CephPool) (int64, error) {
	m, err := a.readMark(ctx, resizeMarkKey(pool.Name))
	if m.Client != client || m.PoolID != pool.ID {
		return 0, err
	}
	return m.MinSize, err
}

// reconfigure changes a pool that is in use. Between the two calls of a new size Ceph may have
// lowered min_size to 1, which would pass for the user's choice, so a mark keeps the one to restore.
func (a *Admin) reconfigure(ctx context.Context, spec Spec, found *proxmox.CephPool) (proxmox.CephPoolSettings, error) {
	pendingMinSize, err := a.PendingMinSize(ctx, spec.Name, found)
	if err != nil {
		return found.CephPoolSettings, err
	}
	if spec.MinSize == 0 {
		spec.MinSize = pendingMinSize
	}
	want, err := ResolveSettings(spec, found)
	key, resizes := resizeMarkKey(found.Name), want.Size != found.Size
	if err == nil && resizes {
		err = a.writeMark(ctx, key, mark{Client: spec.Name, Pool: found.Name, PoolID: found.ID, MinSize: want.MinSize})
	}
	if err == nil {
		err = a.configure(ctx, found, want)
	}
	if err == nil && (resizes || pendingMinSize != 0) {
		err = a.removeMark(ctx, key)
	}
	return want, err
}
