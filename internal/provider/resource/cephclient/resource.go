// Package cephclient is the resource pve_ceph_client.
package cephclient

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/ceph"
)

type clientResource struct{ lifecycle.Base }

var _ resource.ResourceWithModifyPlan = (*clientResource)(nil)

// New returns the resource.
func New() resource.Resource {
	return lifecycle.Identify(&clientResource{lifecycle.Named("ceph_client")},
		lifecycle.TextKey("name", "The client's name without `client.`."))
}

func (r *clientResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	var m, config model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "create", m.Name.ValueString(), func(ctx context.Context, admin *ceph.Admin) error {
		client, pool, err := admin.Create(ctx, config.spec())
		if err != nil {
			return err
		}
		m.setClient(admin, client.Key, ceph.Caps(m.Pool.Name.ValueString()))
		m.fill(pool)
		return m.render(ctx)
	})
	if !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *clientResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	switch gone, err := r.refresh(ctx, &m); {
	case errors.Is(err, connection.ErrUnknown):
	case err != nil:
		resp.Diagnostics.Append(kit.Diagnose("Cannot read the Ceph client "+m.Name.ValueString(), err)...)
	case gone:
		resp.State.RemoveResource(ctx)
	default:
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *clientResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	var m, config model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "update", m.Name.ValueString(), func(ctx context.Context, admin *ceph.Admin) error {
		pool, err := admin.Update(ctx, config.spec(), m.Key.ValueString())
		if err != nil {
			return err
		}
		m.fill(pool)
		return m.render(ctx)
	})
	if !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *clientResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	r.run(ctx, &resp.Diagnostics, "delete", m.Name.ValueString(), func(ctx context.Context, admin *ceph.Admin) error {
		return admin.Delete(ctx, m.spec(), m.Key.ValueString())
	})
}

func (r *clientResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name := strings.TrimPrefix(strings.TrimSpace(req.ID), "client.")
	if err := ceph.CheckClientName(name); err != nil {
		resp.Diagnostics.Append(kit.Diagnose("", problem.New("Invalid import id", "The id is the client's name, which cannot be %.100q: %w.", name, err))...)
		return
	}
	r.run(ctx, &resp.Diagnostics, "import", name, func(ctx context.Context, admin *ceph.Admin) error {
		client, err := admin.Client(ctx, name)
		if err != nil {
			return err
		}
		if client == nil {
			return problem.New("The Ceph client "+name+" does not exist", "`ceph auth ls` on a host lists those that do.")
		}
		pool, confined := client.OnlyPool()
		if !confined {
			return problem.New("The Ceph client "+name+" is not one for a single RBD pool",
				"Its caps are %q, and managing it would take rights from whoever uses them. Create a new client, or first run:\n\n"+
					"  ceph auth caps client.%s mon 'profile rbd' osd 'profile rbd pool=POOL' mgr 'profile rbd pool=POOL'", client.Caps, name)
		}
		for attribute, value := range map[string]string{"name": name, "key": client.Key, "namespace": defaultNamespace} {
			resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root(attribute), value)...)
		}
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("pool"), poolModel{Name: types.StringValue(pool), DeleteOnDestroy: types.BoolValue(false)})...)
		return nil
	})
}

// run takes one step against Ceph and reports its warnings and its error.
func (r *clientResource) run(ctx context.Context, diags *diag.Diagnostics, verb, name string, step func(context.Context, *ceph.Admin) error) {
	ctx, report := kit.CollectWarnings(ctx, diags)
	defer report()
	var admin *ceph.Admin
	cluster, err := r.cluster(ctx)
	if err == nil {
		admin, err = r.logIn(ctx, cluster)
	}
	if err == nil {
		err = step(ctx, admin)
	}
	diags.Append(kit.Diagnose("Cannot "+verb+" the Ceph client "+name, err)...)
}
