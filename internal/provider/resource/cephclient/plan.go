package cephclient

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/ceph"
	"terraform-provider-pve/internal/pve/permission"
)

// ModifyPlan does not refuse a new resource's client that exists, or a pool that is in use, because
// the same plan may be about to destroy those.
func (r *clientResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var name types.String
	fail := func(err error) {
		if !errors.Is(err, connection.ErrUnknown) {
			resp.Diagnostics.Append(kit.Diagnose("Cannot plan the Ceph client", r.Connections.NameModuleInputs("ceph "+name.ValueString(), r.Connections.HoldBack(ctx, err)))...)
		}
	}
	var prior, config, plan *model
	if resp.Diagnostics.Append(req.State.Get(ctx, &prior)...); resp.Diagnostics.HasError() {
		return
	}
	if !req.Plan.Raw.IsNull() {
		resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("name"), &name)...)
		if prior != nil && !name.IsUnknown() && !name.Equal(prior.Name) {
			fail(r.checkRename(ctx, prior.Name.ValueString(), name.ValueString()))
		}
		var pool types.Object
		if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("pool"), &pool)...); pool.IsUnknown() {
			return // The plan is made again at apply.
		}
		resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
		resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	}
	if resp.Diagnostics.HasError() || prior == nil && plan == nil {
		return
	}
	if plan == nil {
		fail(r.checkDestroyPrivileges(ctx, prior))
		fail(r.checkVolumes(ctx, prior, nil))
		return
	}
	if prior != nil && (!prior.Name.Equal(plan.Name) || !prior.Pool.Name.Equal(plan.Pool.Name)) {
		problem.Warn(ctx, problem.New("The Ceph client "+prior.Name.ValueString()+" is replaced",
			"Its key stops working, also for the volumes that are mounted with it, and no image moves. To keep those, add a second pve_ceph_client instead."))
		fail(r.checkDestroyPrivileges(ctx, prior)) // The new one is planned in a call of its own.
		fail(r.checkVolumes(ctx, prior, plan))
		return
	}
	plan.ID, plan.UserID = plan.Name, plan.Name
	if !plan.Pool.Name.IsUnknown() {
		plan.Caps = kit.StringMap(ceph.Caps(plan.Pool.Name.ValueString()))
	}
	if prior != nil {
		plan.keepUnchanged(prior, config)
		fail(plan.render(ctx))
	}
	if resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...); !resp.Plan.Raw.Equal(req.State.Raw) {
		fail(r.checkChange(ctx, config, prior == nil))
	}
}

// keepUnchanged carries over what an update does not change.
func (m *model) keepUnchanged(prior, config *model) {
	m.Key, m.FSID, m.Monitors, m.PublicNetworks, m.PoolOwned = prior.Key, prior.FSID, prior.Monitors, prior.PublicNetworks, prior.PoolOwned
	unset := prior.Pool
	if prior.Pool.Size.IsNull() {
		unset = poolModel{Size: types.Int64Unknown(), MinSize: types.Int64Unknown(), Autoscale: types.BoolUnknown()}
		m.PoolOwned = types.BoolUnknown()
	}
	kit.KeepUnset(config.Pool.Size, &m.Pool.Size, unset.Size)
	kit.KeepUnset(config.Pool.MinSize, &m.Pool.MinSize, unset.MinSize)
	kit.KeepUnset(config.Pool.Autoscale, &m.Pool.Autoscale, unset.Autoscale)
}

func (r *clientResource) checkPrivileges(ctx context.Context, verb, name string, changesPool bool) error {
	needs := []permission.Need{permission.ReadCeph.Here()}
	if changesPool {
		needs = append(needs, permission.ChangeCephPool.Here())
	}
	return r.Connections.CheckPrivileges(ctx, verb+" the Ceph client "+name, needs...)
}

func (r *clientResource) checkDestroyPrivileges(ctx context.Context, prior *model) error {
	return r.checkPrivileges(ctx, "destroy", prior.Name.ValueString(), prior.Pool.DeleteOnDestroy.ValueBool() && prior.PoolOwned.ValueBool())
}

// checkRename refuses a replacement that would remove the working client and then fail to make the new one.
func (r *clientResource) checkRename(ctx context.Context, from, to string) error {
	admin, err := r.admin(ctx)
	if err != nil {
		return ctx.Err() // A plan must work without SSH, and the refresh has said what is wrong.
	}
	if taken, err := admin.Taken(ctx, to); !taken {
		return err
	}
	return problem.At("name", "The Ceph client "+to+" already exists",
		"It may be someone else's, so the replacement would remove the client %s and then fail. Choose another name. "+
			"If it is yours, import it into a second pve_ceph_client, or remove it in an apply of its own first.", from)
}

func (r *clientResource) checkChange(ctx context.Context, config *model, creating bool) error {
	spec, verb := config.spec(), "change"
	if creating {
		verb = "create"
	}
	if config.Pool.Name.IsUnknown() || config.Pool.Size.IsUnknown() || config.Pool.MinSize.IsUnknown() {
		return r.checkPrivileges(ctx, verb, spec.Name, false) // The rest is checked when the plan is made again at apply.
	}
	cluster, err := r.cluster(ctx)
	if proxmox.IsForbidden(err) {
		// Whether the pool exists cannot be seen, so a create is taken to make it.
		return r.checkPrivileges(ctx, verb, spec.Name, creating)
	}
	if err != nil {
		return err
	}
	found, err := cluster.Pool(ctx, spec.Pool)
	if err != nil {
		return err
	}
	want, err := ceph.ResolveSettings(spec, found)
	if err != nil {
		return err
	}
	if found != nil {
		ceph.WarnOfExistingPool(ctx, found, want)
	}
	if err := cluster.WarnOfStorages(ctx, spec.Pool); err != nil {
		return err
	}
	return r.checkPrivileges(ctx, verb, spec.Name, found == nil || want != found.CephPoolSettings)
}

// checkVolumes is for a client that goes. Its successor, if it has one, serves the same pool's volumes as well.
func (r *clientResource) checkVolumes(ctx context.Context, prior, successor *model) error {
	pool := prior.Pool.Name.ValueString()
	if successor != nil && (successor.Pool.Name.IsUnknown() || successor.Pool.Name.Equal(prior.Pool.Name)) {
		return nil
	}
	return r.Connections.Forecast().Withdraw(ctx, forecast.Withdrawal{
		What: "the Ceph client " + prior.Name.ValueString() + " and its pool " + pool, Keep: "the client as it is (ceph in the module)",
		Needs:     func(v *corev1.CSIPersistentVolumeSource) bool { return ceph.InPool(v, prior.FSID.ValueString(), pool) },
		Namespace: prior.Namespace.ValueString(), Secret: ceph.SecretName, User: prior.Name.ValueString(),
	})
}
