package nodecleanup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/vm"
)

// editKey is how a plan tells Delete that it belongs to an edit, and not to a destroy.
const editKey = "edit"

// ModifyPlan decides on replacement here, not in attribute modifiers, so that the warning about the
// node that goes rests on the same decision.
func (r *cleanupResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var prior, planned *model
	resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &planned)...); resp.Diagnostics.HasError() {
		return
	}
	lifecycle.NoteSuccessor(ctx, req, resp, true)
	kit.SavePrivate(ctx, resp.Private, editKey, planned == nil && r.Connections.Editing(), &resp.Diagnostics)
	if planned != nil {
		resp.Diagnostics.Append(kit.Diagnose("Cannot plan the cleanup of "+planned.name(), r.checkAccess(ctx, *planned))...)
	}
	if planned != nil && prior != nil {
		resp.RequiresReplace = prior.replacedBy(*planned)
		planned.SystemUUID, planned.NodeUID = prior.SystemUUID, prior.NodeUID
		resp.Diagnostics.Append(resp.Plan.Set(ctx, planned)...)
	}
	var retired *forecast.Departure
	if prior != nil && (planned == nil || len(resp.RequiresReplace) > 0) {
		retired = r.warnOfRetirement(ctx, *prior, r.recordedOrCurrent(ctx, *prior, prior.recorded(ctx, req.Private, &resp.Diagnostics)))
		resp.Diagnostics.Append(kit.Diagnose("Cannot plan the cleanup of "+prior.name(), r.checkPrivileges(ctx, *prior))...)
	}
	r.forecastNode(ctx, prior, planned, retired, resp)
}

// checkPrivileges asks nothing for a VM that is gone, whose path no pool reaches any more.
func (r *cleanupResource) checkPrivileges(ctx context.Context, m model) error {
	if !m.hasVM() {
		return nil
	}
	if _, err := r.machine(ctx, m); errors.Is(err, vm.ErrGone) {
		return nil
	}
	path := fmt.Sprint("/vms/", m.vmID())
	return r.Connections.CheckPrivileges(ctx, "retire Node "+m.name(), append(r.Connections.RegionNeeds(), permission.ReadVM.On(path), permission.PowerVM.On(path))...)
}

// checkAccess finds now the settings that a destroy would lack. It dials nothing.
func (r *cleanupResource) checkAccess(ctx context.Context, m model) error {
	if !r.Connections.HasKubernetes(m.Kubernetes) {
		return noAccess(m)
	}
	_, err := r.Connections.Kubernetes(ctx, m.Kubernetes)
	if p, ok := errors.AsType[*problem.Problem](err); ok && errors.Is(err, fs.ErrNotExist) {
		problem.Warn(ctx, problem.At(p.Attribute, p.Summary, "%s\n\nThat is fine if this apply writes the file. A node cannot be retired without it.", p.Detail))
	} else if err != nil && !errors.Is(err, connection.ErrUnknown) {
		return err
	}
	if m.hasVM() {
		if _, err := r.Connections.Proxmox(); !errors.Is(err, connection.ErrUnknown) {
			return err
		}
	}
	return nil
}

// warnOfRetirement warns of the node that destroying m retires, and returns it. When in doubt, it warns.
func (r *cleanupResource) warnOfRetirement(ctx context.Context, m model, recorded identity) *forecast.Departure {
	steps, gone := "evicts its pods and deletes the Node. Its machine keeps running", false
	if m.hasVM() {
		steps = fmt.Sprintf("evicts its pods, powers VM %d off and deletes the Node", m.vmID())
		lookCtx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		machine, err := r.machine(lookCtx, m)
		if gone = errors.Is(err, vm.ErrGone); gone {
			steps = fmt.Sprintf("deletes the Node if it is that of VM %d, which is gone", m.vmID())
		} else if err == nil {
			if leave, _ := r.willRetireItself(lookCtx, machine); leave {
				return nil
			}
		}
	} else if found := r.tryGetNode(ctx, m); found != nil && !recorded.node(m.name()).Is(found) {
		return nil
	}
	if found := r.tryGetNode(ctx, m); found != nil && kubenode.IsControlPlane(found) {
		access, _ := r.access(ctx, m) // Its drain has been validated.
		access.Cluster.WarnIfCannotLeaveEtcd(ctx, kubenode.Identity{Name: m.name(), UID: string(found.UID)}, false)
	}
	problem.Warn(ctx, problem.New("Node "+m.name()+" will be drained and deleted",
		"This plan destroys its pve_kubernetes_node_cleanup, which %s. "+
			"If the node is to stay, use a moved block to rename the cleanup, or `state rm` to forget it.", steps))
	return m.departure(recorded, gone)
}

// forecastNode adds the cleanup to what the plan knows of the cluster. retired is the node that
// destroying prior takes away, or nil.
func (r *cleanupResource) forecastNode(ctx context.Context, prior, planned *model, retired *forecast.Departure, resp *resource.ModifyPlanResponse) {
	f := r.Connections.Forecast()
	var allowed *bool
	var err error
	if planned != nil {
		access, _ := r.access(ctx, *planned) // Its drain has been validated.
		allowed, err = &access.Cluster.Drain.DeleteLocalVolumes, f.NoteStaying(ctx, access.Cluster.Client)
		if prior != nil {
			err = errors.Join(err, f.NoteRunning(ctx, access.Cluster.Client))
		}
	} else {
		allowed = f.PolicyOfVM(prior.VMUUID.ValueString())
	}
	if prior == nil || planned == nil {
		kubeattr.SaveDeleteLocalVolumes(ctx, resp.Private, allowed, &resp.Diagnostics)
	}
	if retired != nil {
		access, _ := r.access(ctx, *prior)
		retired.Kind, retired.Drain = forecast.Replace, kubeattr.WithDeleteLocalVolumes(access.Cluster.Drain, allowed)
		if planned == nil {
			retired.Kind, retired.ByPolicy, retired.Edit = forecast.Remove, allowed != nil, r.Connections.Editing()
		}
		err = errors.Join(err, f.NoteDeparture(ctx, access.Cluster.Client, *retired))
	}
	if err != nil {
		resp.Diagnostics.Append(kit.Diagnose("", r.Connections.HoldBack(ctx, err))...)
	}
}

func (m model) departure(recorded identity, vmGone bool) *forecast.Departure {
	if m.hasVM() {
		return &forecast.Departure{Node: kubenode.Identity{Name: m.name(), UUID: m.VMUUID.ValueString()}, Gone: vmGone}
	}
	return &forecast.Departure{Node: recorded.node(m.name())}
}
