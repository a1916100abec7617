package cephclient

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/pve/ceph"
)

func (r *clientResource) cluster(ctx context.Context) (*ceph.Cluster, error) {
	api, err := r.Connections.Proxmox()
	if err != nil {
		return nil, err
	}
	return ceph.Find(ctx, api)
}

func (r *clientResource) admin(ctx context.Context) (*ceph.Admin, error) {
	cluster, err := r.cluster(ctx)
	if err != nil {
		return nil, err
	}
	return r.logIn(ctx, cluster)
}

func (r *clientResource) logIn(ctx context.Context, cluster *ceph.Cluster) (*ceph.Admin, error) {
	ssh, err := r.Connections.SSH()
	if err != nil {
		return nil, err
	}
	return cluster.LogIn(ctx, ssh)
}

// refresh brings m up to date. Without SSH, as in a plan in CI, it does so for the pool alone.
func (r *clientResource) refresh(ctx context.Context, m *model) (gone bool, err error) {
	name := m.Name.ValueString()
	cluster, err := r.cluster(ctx)
	if proxmox.IsForbidden(err) {
		return false, errors.Join(r.checkPrivileges(ctx, "read", name, false), err)
	}
	if err != nil {
		return false, err
	}
	pool, err := cluster.Pool(ctx, m.Pool.Name.ValueString())
	if err != nil {
		return false, err
	}
	if pool == nil {
		m.Pool.set(nil)
		m.PoolOwned = types.BoolValue(false)
	} else {
		m.Pool.set(&pool.CephPoolSettings)
		// Whose pool it is gets settled below, or without SSH stays as in state.
		defer func() {
			if m.PoolOwned.ValueBool() {
				ceph.WarnOfLowMinSize(ctx, pool)
			}
		}()
	}

	admin, err := r.logIn(ctx, cluster)
	switch {
	case errors.Is(err, connection.ErrUnknown):
		return false, nil
	case err != nil && ctx.Err() == nil && !m.FSID.IsNull():
		problem.Warn(ctx, problem.New("The Ceph client "+name+" was not refreshed",
			"Its key, its caps and the monitors are taken from state, since only SSH can read them. Applying a change to it needs SSH.\n\n%w", err))
		return false, nil
	case err != nil:
		return false, err
	}
	client, err := admin.Client(ctx, name)
	if client == nil {
		return true, err
	}
	if client.Key != m.Key.ValueString() {
		problem.Warn(ctx, ceph.KeyChangedWarning(name))
		return true, nil
	}
	if pool != nil {
		owned, err := admin.Owns(ctx, name, pool)
		if err != nil {
			return false, err
		}
		m.PoolOwned = types.BoolValue(owned)
		if minSize, err := admin.PendingMinSize(ctx, name, pool); err != nil {
			return false, err
		} else if minSize != 0 {
			m.Pool.set(nil) // So that an update is planned, whichever settings pool names.
			problem.Warn(ctx, problem.New("The resize of the Ceph pool "+pool.Name+" is unfinished", "The next apply finishes it, and keeps its min_size at %d unless pool names another.", minSize))
		}
	}
	m.setClient(admin, client.Key, client.Caps)
	return false, m.render(ctx)
}
