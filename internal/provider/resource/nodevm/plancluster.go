package nodevm

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/node/preflight"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/pve/mark"
)

// noteRoll notes how an update takes the node down, if it does.
func (p *planning) noteRoll(change state.Change, mayRebuild bool) {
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
	p.refuse(ctx, resp, f.NoteDeparture(ctx, p.access.Cluster.Client, forecast.Departure{
		Kind: forecast.Remove, Node: kubernetesNode(p.before), Drain: kubeattr.WithDeleteLocalVolumes(p.access.Cluster.Drain, allowed),
		ByPolicy: allowed != nil, Edit: p.connections.Editing(),
	}))
}

// forecastNode is for a node that the configuration has.
func (p *planning) forecastNode(ctx context.Context, resp *resource.ModifyPlanResponse) {
	f := p.connections.Forecast()
	client, d := p.access.Cluster.Client, p.roll
	if !p.exists {
		kubeattr.SaveDeleteLocalVolumes(ctx, resp.Private, &p.access.Cluster.Drain.DeleteLocalVolumes, &resp.Diagnostics)
		if old, replaces := f.Existing(p.spec.Cluster, p.spec.Name); replaces {
			d = &forecast.Departure{Kind: forecast.Replace, Node: old, WarningsDropped: p.isSuccessor}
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
	if p.exists {
		err = errors.Join(err, f.NoteRunning(ctx, client))
	}
	if d != nil {
		if d.Drain = p.access.Cluster.Drain; p.spec.Role == mark.Worker {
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

// checkWanted is checkCluster for a node that the configuration has.
func (p *planning) checkWanted(ctx context.Context) error {
	planned := preflight.NodePlan{Spec: &p.spec, Unknown: p.unknown, Replacement: p.isSuccessor || len(p.replace) > 0, Access: p.access}
	if p.exists {
		planned.Before = &p.before
	}
	return p.checkCluster(ctx, planned)
}

// checkCluster judges the node's plan together with the others'.
func (p *planning) checkCluster(ctx context.Context, planned preflight.NodePlan) error {
	if p.checker == nil {
		return nil // The apply still guards etcd's last member and the addresses.
	}
	err := p.connections.HoldBack(ctx, p.checker.CheckCluster(ctx, planned))
	for _, part := range problem.Parts(err) {
		if refusal, ok := errors.AsType[*problem.Problem](part); ok && refusal.Refusal {
			refusal.Detail += "\n\nA destroy plans the configuration first. To skip that, give it -refresh=false."
		}
	}
	return err
}
