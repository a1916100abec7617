// Package k8ssnapshot is pve_k8s_snapshot.
package k8ssnapshot

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/snapshot"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

const defaultTimeout = 30 * time.Minute

type snapshotResource struct{ lifecycle.Base }

var _ resource.ResourceWithModifyPlan = (*snapshotResource)(nil)

func New() resource.Resource {
	return lifecycle.Identify(&snapshotResource{lifecycle.Named("k8s_snapshot")},
		lifecycle.TextKey("name", "The snapshot's name."),
		lifecycle.NumberKey("vm_id", "The id of any one of its VMs. The state records the lowest.").LowestOf("vm_ids"))
}

func (r *snapshotResource) service(ctx context.Context, m model) (s snapshot.Service, err error) {
	if _, err = r.Connections.Proxmox(); err != nil {
		return s, err
	}
	s.Nodes = r.Nodes
	s.Queues = r.Connections.Queues()
	s.Access, err = r.Connections.ClusterAccess(ctx, "", m.Kubernetes, m.Etcd, m.Drain)
	return s, err
}

func (r *snapshotResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	limit, diags := m.Timeouts.Create(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := wait.WithTimeout(ctx, limit, "timeouts.create")
	defer cancel()
	var set snapshot.Set
	s, err := r.service(ctx, m)
	if err == nil {
		set, err = s.Take(ctx, m.spec())
	}
	// No plan can say this under -replace: its first call looks like a rollback, and the second's warnings are dropped.
	if err == nil && set.Rollbacks > 0 {
		problem.Warn(ctx, problem.At("rollback_count", "A new snapshot was taken, and nothing was rolled back",
			"It starts at rollback_count = %d. To roll back to it later, set %d.", set.Rollbacks, set.Rollbacks+1))
	}
	if resp.Diagnostics.Append(kit.Diagnose("Cannot take the snapshot "+m.Name.ValueString(), err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(set))...)
	}
}

// Read keeps a snapshot that is lost, even with all of its VMs: its nodes may be
// cordoned, and a raised rollback_count must be refused and not answered with a new snapshot.
func (r *snapshotResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	var set snapshot.Set
	var intact []int
	s, err := r.service(ctx, m)
	if err == nil {
		set, intact, err = s.Read(ctx, m.set())
	}
	switch {
	case errors.Is(err, connection.ErrUnknown):
	case err != nil:
		resp.Diagnostics.Append(kit.Diagnose("Cannot read the snapshot "+m.Name.ValueString(), err)...)
	default:
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(set).withVMs(intact))...)
	}
}

// Update saves nothing after a failure, so the next apply repeats it. Each step allows that.
func (r *snapshotResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, prior model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	limit, diags := m.Timeouts.Update(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := wait.WithTimeout(ctx, limit, "timeouts.update")
	defer cancel()
	set, err := r.update(ctx, prior, m)
	if resp.Diagnostics.Append(kit.Diagnose("Cannot update the snapshot "+m.Name.ValueString(), err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(set))...)
	}
}

func (r *snapshotResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	limit, diags := m.Timeouts.Delete(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := wait.WithTimeout(ctx, limit, "timeouts.delete")
	defer cancel()
	s, err := r.service(ctx, m)
	if err == nil {
		err = s.Delete(ctx, m.set(), m.set().IDs(), m.drains())
	}
	resp.Diagnostics.Append(kit.Diagnose("Cannot delete the snapshot "+m.Name.ValueString(), err)...)
}

func (r *snapshotResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name, number, _ := strings.Cut(strings.TrimSpace(req.ID), "/")
	id, err := strconv.Atoi(number)
	if err != nil || id < proxmox.MinVMID || id > proxmox.MaxVMID || !validName.MatchString(name) {
		resp.Diagnostics.AddError("Invalid import id", fmt.Sprintf("%.100q is not NAME/VM_ID, with the id of any one of the snapshot's VMs.", req.ID))
		return
	}
	var m model
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("name"), name)...)
	if resp.Diagnostics.Append(resp.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	var set snapshot.Set
	s, err := r.service(ctx, m)
	if err == nil {
		set, err = s.Find(ctx, name, id)
	}
	if resp.Diagnostics.Append(kit.Diagnose("Cannot import the snapshot "+name, err)...); err == nil {
		if set.Rollbacks > 0 {
			m.RollbackCount = types.Int64Value(set.Rollbacks)
		}
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(set).withVMs(set.IDs()))...)
	}
}

// Locate goes by the VMs' UUIDs.
func (r *snapshotResource) Locate(ctx context.Context, stored lifecycle.Stored) (proven, possible bool, err error) {
	var m model
	stored.Get(ctx, &m)
	return r.Nodes.Members.HasAnyVM(ctx, m.set().UUIDs)
}

func (r *snapshotResource) update(ctx context.Context, prior, m model) (snapshot.Set, error) {
	set, removed := prior.withoutRemovedVMs(m)
	s, err := r.service(ctx, m)
	if err == nil && len(removed) > 0 {
		err = s.Delete(ctx, prior.set(), removed, prior.drains())
	}
	if err == nil && m.drains() && !prior.drains() {
		err = s.SetDrained(ctx, set, true)
	}
	if err == nil && prior.savesEtcd(m) {
		err = s.SaveEtcd(ctx, set, m.EtcdSnapshotPath.ValueString())
	}
	if err == nil && prior.rollsBack(m) {
		set.Rollbacks = m.RollbackCount.ValueInt64()
		err = s.RollBack(ctx, set, set.Rollbacks)
	} else if err == nil && !m.RollbackCount.Equal(prior.RollbackCount) {
		err = s.FinishMarks(ctx, set)
	}
	// Last, so that no pod lands on a node that is about to be stopped.
	if err == nil && prior.drains() && !m.drains() {
		err = s.SetDrained(ctx, set, false)
	}
	return set, err
}

// savesEtcd tells whether going from m to planned saves a snapshot of etcd.
func (m model) savesEtcd(planned model) bool {
	return !planned.EtcdSnapshotPath.IsNull() && !planned.EtcdSnapshotPath.Equal(m.EtcdSnapshotPath)
}
