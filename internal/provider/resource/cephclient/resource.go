// Package cephclient is the resource pve_ceph_client.
package cephclient

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/ceph"
)

type clientResource struct{ lifecycle.Base }

var _ resource.ResourceWithModifyPlan = (*clientResource)(nil)

func New() resource.Resource {
	return lifecycle.Identify(&clientResource{lifecycle.NeedsProxmox("ceph_client")},
		lifecycle.TextKey("name", "The client's name without `client.`."))
}

func (r *clientResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m, config model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	err := r.create(ctx, &m, config.spec())
	if resp.Diagnostics.Append(kit.Diagnose("Cannot create the Ceph client "+m.Name.ValueString(), err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *clientResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	switch gone, err := r.refresh(ctx, &m); {
	case err != nil:
		resp.Diagnostics.Append(kit.Diagnose("Cannot read the Ceph client "+m.Name.ValueString(), err)...)
	case gone:
		resp.State.RemoveResource(ctx)
	default:
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *clientResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, config model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	err := r.update(ctx, &m, config.spec())
	if resp.Diagnostics.Append(kit.Diagnose("Cannot update the Ceph client "+m.Name.ValueString(), err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *clientResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	admin, err := r.admin(ctx)
	if err == nil {
		err = admin.Delete(ctx, m.spec(), m.Key.ValueString())
	}
	resp.Diagnostics.Append(kit.Diagnose("Cannot delete the Ceph client "+m.Name.ValueString(), err)...)
}

func (r *clientResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name := strings.TrimPrefix(strings.TrimSpace(req.ID), "client.")
	if err := ceph.CheckClientName(name); err != nil {
		resp.Diagnostics.AddError("Invalid import id", fmt.Sprintf("The id is the client's name, which cannot be %.100q: %v.", name, err))
		return
	}
	var key, pool string
	admin, err := r.admin(ctx)
	if err == nil {
		key, pool, err = admin.Import(ctx, name)
	}
	if resp.Diagnostics.Append(kit.Diagnose("Cannot import the Ceph client "+name, err)...); err != nil {
		return
	}
	for attribute, value := range map[string]string{"name": name, "key": key, "namespace": defaultNamespace} {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root(attribute), value)...)
	}
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("pool"), poolModel{Name: types.StringValue(pool), DeleteOnDestroy: types.BoolValue(false)})...)
}

func (r *clientResource) create(ctx context.Context, m *model, spec ceph.Spec) error {
	admin, err := r.admin(ctx)
	if err != nil {
		return err
	}
	client, pool, err := admin.Create(ctx, spec)
	if err != nil {
		return err
	}
	m.setClient(admin, client.Key, ceph.Caps(m.Pool.Name.ValueString()))
	m.fillUnknown(pool)
	return m.render(ctx)
}

func (r *clientResource) update(ctx context.Context, m *model, spec ceph.Spec) error {
	admin, err := r.admin(ctx)
	if err != nil {
		return err
	}
	pool, err := admin.Update(ctx, spec, m.Key.ValueString())
	if err != nil {
		return err
	}
	m.fillUnknown(pool)
	return m.render(ctx)
}

// Locate takes the client's key for proof, which only SSH can read.
func (r *clientResource) Locate(ctx context.Context, stored lifecycle.Stored) (proven, possible bool, err error) {
	var m model
	stored.Get(ctx, &m)
	admin, err := r.admin(ctx)
	if err != nil {
		return false, true, nil // A refresh does without SSH, and any other call reports the error itself.
	}
	client, err := admin.Client(ctx, m.Name.ValueString())
	return client != nil && client.Key == m.Key.ValueString(), m.Key.IsNull(), err
}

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
