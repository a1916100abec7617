package nodevm

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/mark"
)

// foreseeRoll notes how an update takes the node down, if it does.
func (p *planning) foreseeRoll(change state.Change, mayRebuild bool) {
	d := forecast.Departure{Kind: forecast.Restart}
	if p.checker != nil && mayRebuild {
		d.Kind, d.Erasure = forecast.MayRebuild, p.checker.PlannedErasure(p.before, p.spec)
		if change.Rebuild {
			d.Kind = forecast.Rebuild
		}
	} else if !change.Roll {
		return
	}
	p.roll = &d
}

// forecastRemoval is for a node that has left the configuration.
func (p *planning) forecastRemoval(ctx context.Context, resp *resource.ModifyPlanResponse) {
	f := p.connections.Forecast()
	f.NoteLeavingVM(p.before.UUID, p.before.Spec.Cluster)
	allowed := f.Policy(p.before.Spec.Cluster)
	kubeattr.SaveDeleteLocalVolumes(ctx, resp.Private, allowed, &resp.Diagnostics)
	reach, _ := p.state.reach(ctx, p.connections) // Its drain has been validated.
	p.refuse(ctx, resp, f.NoteDeparture(ctx, reach.Cluster.Client, forecast.Departure{
		Kind: forecast.Remove, Node: kubernetesNode(p.before), Drain: kubeattr.WithDeleteLocalVolumes(reach.Cluster.Drain, allowed),
		ByPolicy: allowed != nil, Edit: p.connections.Editing(),
	}))
}

// forecastNode is for a node that the configuration has.
func (p *planning) forecastNode(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	f := p.connections.Forecast()
	reach, _ := p.config.reach(ctx, p.connections) // Its drain has been validated.
	client, d := reach.Cluster.Client, p.roll
	if req.State.Raw.IsNull() {
		kubeattr.SaveDeleteLocalVolumes(ctx, resp.Private, &reach.Cluster.Drain.DeleteLocalVolumes, &resp.Diagnostics)
		if old, replaces := f.Existing(p.spec.Cluster, p.spec.Name); replaces {
			d = &forecast.Departure{Kind: forecast.Replace, Node: old, WarningsDropped: lifecycle.PlansSuccessor(ctx, req, resp)}
		} else {
			f.NoteAdded(client, p.spec.KubernetesName())
		}
	} else {
		if client == nil && p.unknown["kubernetes"] { // As when its certificate is being renewed.
			client, _ = p.connections.Kubernetes(ctx, p.state.Kubernetes)
		}
		if len(p.replace) > 0 {
			d = &forecast.Departure{Kind: forecast.Replace}
		} else {
			f.NoteExisting(p.spec.Cluster, p.spec.Name, kubernetesNode(p.before))
		}
		if d != nil {
			d.Node = kubernetesNode(p.before)
		}
	}
	err := f.NoteStaying(ctx, client)
	if !req.State.Raw.IsNull() {
		err = errors.Join(err, f.NoteRunning(ctx, client))
	}
	if d != nil {
		if d.Drain = reach.Cluster.Drain; p.spec.Role == mark.Worker {
			d.Together = p.spec.Rollout.MaxUnavailable
		}
		err = errors.Join(err, f.NoteDeparture(ctx, client, *d))
	}
	p.refuse(ctx, resp, err)
}

// refuse may hold back even a replacement's refusal, since the apply looks at the volumes again.
func (p *planning) refuse(ctx context.Context, resp *resource.ModifyPlanResponse, err error) {
	if err != nil {
		resp.Diagnostics.Append(kit.Diagnose("", p.connections.HoldBack(ctx, err))...)
	}
}

func kubernetesNode(n state.Node) kubenode.Identity {
	return kubenode.Identity{Name: n.Spec.KubernetesName(), UUID: n.UUID}
}
