package k8ssnapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/snapshot"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/vm"
)

// ModifyPlan checks a replacement's new snapshot in its second call, which has no prior state.
func (r *snapshotResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var prior, planned *model
	resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &planned)...); resp.Diagnostics.HasError() {
		return
	}
	var err error
	switch {
	case planned == nil:
		err = r.checkPrivileges(ctx, "delete snapshot "+prior.Name.ValueString(), prior.set().IDs(), permission.SnapshotVM)
	case prior == nil:
		err = errors.Join(r.checkAccess(ctx, model{}, *planned), r.checkTake(ctx, *planned))
	default:
		if resp.RequiresReplace = prior.needsNewSnapshot(*planned); len(resp.RequiresReplace) > 0 {
			err = r.checkRetake(ctx, *prior, *planned)
			break
		}
		err = errors.Join(r.checkAccess(ctx, *prior, *planned), r.checkUpdate(ctx, *prior, *planned))
		resp.Diagnostics.Append(resp.Plan.Set(ctx, prior.updated(*planned))...)
	}
	if !errors.Is(err, connection.ErrUnknown) {
		resp.Diagnostics.Append(kit.Diagnose("Cannot plan the snapshot", err)...)
	}
}

// needsNewSnapshot returns the attributes that call for a new snapshot: no VM can join a moment that has passed.
func (m model) needsNewSnapshot(planned model) (changed path.Paths) {
	if !planned.Name.Equal(m.Name) {
		changed.Append(path.Root("name"))
	}
	have, _ := m.ids()
	if want, complete := planned.ids(); !complete || slices.ContainsFunc(want, func(id int) bool { return !slices.Contains(have, id) }) {
		changed.Append(path.Root("vm_ids"))
	}
	return changed
}

// updated returns planned with its computed attributes.
func (m model) updated(planned model) model {
	set, _ := m.withoutRemovedVMs(planned)
	set.Rollbacks = max(set.Rollbacks, planned.RollbackCount.ValueInt64())
	return planned.with(set)
}

func (r *snapshotResource) checkRetake(ctx context.Context, prior, planned model) error {
	if planned.RollbackCount.IsUnknown() {
		return unknownCount()
	}
	name := prior.Name.ValueString()
	have, _ := prior.ids()
	slices.Sort(have)
	s, err := r.service(ctx, planned)
	switch {
	case prior.rollsBack(planned):
		summary, wayBack := "This plan would delete snapshot "+name+" instead of rolling back to it", "To roll back, leave name and vm_ids as they were."
		if len(have) == 0 {
			summary = "There is no snapshot " + name + " left to roll back to"
		}
		if err == nil {
			wayBack = s.RollbackAdvice(ctx, prior.set(), have)
		}
		return problem.At("rollback_count", summary, "Another name, or a VM that does not have the snapshot, calls for a new one. %s\n\n"+
			"For a new snapshot of the VMs as they are now, set rollback_count back to %d.", wayBack, prior.HighestRollbackCount.ValueInt64())
	case len(have) == 0:
		problem.Warn(ctx, problem.New("Snapshot "+name+" is lost, and will be taken anew",
			"No VM has the one of %s any more. The new one holds the VMs as they are now.", prior.TakenAt.ValueString()))
		return nil
	}
	problem.Warn(ctx, problem.New("Snapshot "+name+" will be deleted and taken anew",
		"The VMs can then no longer go back to %s. To keep it, keep its name and list only the VMs that have it: %v.", prior.TakenAt.ValueString(), have))
	if err != nil {
		return err
	}
	return s.CheckRetake(ctx, name, planned.spec())
}

func unknownCount() error {
	return problem.At("rollback_count", "rollback_count is not known at plan", "The plan could not say whether it rolls the VMs back. Give a number or a variable.")
}

// checkAccess finds the settings that the change would lack. It dials nothing.
func (r *snapshotResource) checkAccess(ctx context.Context, prior, planned model) (err error) {
	if planned.drains() && !planned.Drain.IsUnknown() && !prior.drains() && !r.Connections.HasKubernetes(planned.Kubernetes) {
		err = snapshot.NoKubernetesError()
	}
	if prior.savesEtcd(planned) && kit.FullyKnown(ctx, planned.EtcdSnapshotPath, planned.Etcd) {
		err = errors.Join(err, snapshot.CheckEtcd(kubeattr.Etcd(planned.Etcd), planned.EtcdSnapshotPath.ValueString()))
	}
	return err
}

func (r *snapshotResource) checkTake(ctx context.Context, m model) error {
	s, err := r.service(ctx, m)
	if err != nil {
		return err
	}
	ids, complete := m.ids()
	jobs := []permission.Job{permission.SnapshotVM}
	if len(m.VMIDs.Elements()) > 1 {
		jobs = append(jobs, permission.PauseVM)
	}
	if err := r.checkPrivileges(ctx, "take snapshot "+m.Name.ValueString(), ids, jobs...); err != nil {
		return err
	}
	return s.CheckTake(ctx, m.spec(), complete)
}

func (r *snapshotResource) checkUpdate(ctx context.Context, prior, planned model) error {
	set, removed := prior.withoutRemovedVMs(planned)
	if err := r.checkPrivileges(ctx, "delete snapshot "+set.Name, removed, permission.SnapshotVM); err != nil {
		return err
	}
	count := planned.RollbackCount.ValueInt64()
	switch {
	case planned.RollbackCount.IsUnknown():
		return unknownCount()
	case !prior.rollsBack(planned):
		if count > prior.RollbackCount.ValueInt64() {
			problem.Warn(ctx, problem.At("rollback_count", "Nothing will be rolled back to "+set.Name,
				"rollback_count has been %d before, and each value rolls back once. For another rollback, set it to %d.", set.Rollbacks, set.Rollbacks+1))
		}
		return nil
	}
	if err := r.checkPrivileges(ctx, "roll back to snapshot "+set.Name, set.IDs(), permission.SnapshotVM, permission.RollBackVM); err != nil {
		return err
	}
	s, err := r.service(ctx, planned)
	if err != nil {
		return err
	}
	return s.CheckRollBack(ctx, set, count)
}

// checkPrivileges asks nothing for a VM that is not there, whose path no pool reaches.
func (r *snapshotResource) checkPrivileges(ctx context.Context, change string, ids []int, jobs ...permission.Job) error {
	nodes, err := r.Connections.Nodes()
	if err != nil {
		return err
	}
	var needs []permission.Need
	for _, id := range ids {
		if _, err := vm.FindOn(ctx, nodes.Inventory, "", vm.Identity{ID: id}); errors.Is(err, vm.ErrGone) {
			continue
		}
		for _, job := range append(jobs, permission.ReadVM) {
			needs = append(needs, job.On(fmt.Sprint("/vms/", id)))
		}
	}
	return r.Connections.CheckPrivileges(ctx, change, needs...)
}
