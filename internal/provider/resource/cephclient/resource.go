// Package cephclient is the resource pve_ceph_client.
package cephclient

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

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
