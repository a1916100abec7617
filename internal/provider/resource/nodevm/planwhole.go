package nodevm

import (
	"context"
	"errors"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/preflight"
)

// checkRemoval is checkWhole for a node that has left the configuration.
func (p *planning) checkRemoval(ctx context.Context) error {
	reach, _ := p.state.reach(ctx, p.connections) // Its drain has been validated.
	return p.checkWhole(ctx, preflight.NodePlan{Before: &p.before, Access: reach})
}

// checkWanted is checkWhole for a node that the configuration has.
func (p *planning) checkWanted(ctx context.Context, exists, successor bool) error {
	planned := preflight.NodePlan{Spec: &p.spec, Unknown: p.unknown, Replacement: successor || len(p.replace) > 0}
	if exists {
		planned.Before = &p.before
	}
	planned.Access, _ = p.config.reach(ctx, p.connections) // Its drain has been validated.
	return p.checkWhole(ctx, planned)
}

// checkWhole judges the node's plan together with the others'.
func (p *planning) checkWhole(ctx context.Context, planned preflight.NodePlan) error {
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
