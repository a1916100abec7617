package nodecleanup

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
)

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
