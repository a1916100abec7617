package preflight

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"terraform-provider-pve/internal/cluster/layout"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/mark"
)

// NodePlan is what a plan does to one node.
type NodePlan struct {
	// Before is nil for a create, and Spec for a removal.
	Before  *state.Node
	Spec    *spec.Node
	Unknown spec.Unknown
	// Replacement is set on both halves of one. A tainted node's create does not count.
	Replacement bool
	Access      members.Access
}

// clusterChanges gathers the plans of all nodes, which one process makes.
type clusterChanges struct {
	mu     sync.Mutex
	change layout.Change
	// reaches has each cluster's way to Kubernetes, as a node that goes was last applied with it.
	reaches map[string]members.Access
}

// CheckCluster judges a node's plan together with those of the others. Of the nodes that an edit
// concerns, the last one planned gets the refusal.
func (s *Checker) CheckCluster(ctx context.Context, p NodePlan) error {
	n, desired := s.changedNode(p)
	if desired.Name == "" {
		return nil
	}
	w := &s.whole
	w.mu.Lock()
	defer w.mu.Unlock()
	if goes := n.Action == layout.RemoveNode || n.Action == layout.RecreateNode; goes && w.reaches[n.Cluster].Cluster.Client == nil {
		if w.reaches == nil {
			w.reaches = map[string]members.Access{}
		}
		w.reaches[n.Cluster] = p.Access
	}
	err := errors.Join(w.change.Plan(n), s.checkStart(ctx, p), s.skew.FinishPlan(desired))
	if !w.change.NeedsSurvey(n.Cluster) {
		return err
	}
	existing, surveyErr := s.existingNodes(ctx, desired.ClusterRef(), w.reaches[n.Cluster])
	if surveyErr != nil {
		return errors.Join(err, surveyErr)
	}
	return errors.Join(err, w.change.Survey(n.Cluster, existing))
}

func (s *Checker) checkStart(ctx context.Context, p NodePlan) error {
	if p.Spec == nil {
		return nil
	}
	kept := p.Before != nil && !p.Replacement && !p.Before.WasUntainted()
	starts := p.Spec.Started && !p.Unknown["started"] && (p.Before == nil || !p.Before.Spec.Started)
	return s.joins.CheckPlannedStart(ctx, *p.Spec, kept, starts, p.Access)
}

func (s *Checker) changedNode(p NodePlan) (n layout.ChangedNode, desired spec.Node) {
	if p.Spec != nil {
		desired = *p.Spec
	} else {
		desired = p.Before.Spec
	}
	n = layout.ChangedNode{Cluster: desired.Cluster, Name: desired.Name, ControlPlane: desired.Role == mark.ControlPlane}
	switch {
	case p.Spec == nil:
		n.Action, n.Frees = layout.RemoveNode, p.Before.Claims()
	case p.Before == nil:
		// An unknown bridge or VLAN may be a network apart. The create checks the addresses again.
		if p.Unknown["networks"] {
			desired.Networks = nil
		}
		n.Action, n.Takes = s.createAction(p), desired.Claims()
	case p.Replacement:
		n.Name, n.Successor = cmp.Or(p.Before.Spec.Name, desired.Name), desired.Name
		n.Keeps, n.Frees = among(p.Before.Claims(), desired.Claims())
	default:
		n.Keeps = append(p.Before.Claims(), spec.NetworkClaims(desired.Networks)...)
		if was := p.Before.Spec; desired.MovesGuestFrom(was) {
			n.Frees, n.Takes = was.GuestClaim(), desired.GuestClaim()
			_, n.Keeps = among(n.Keeps, n.Frees)
		} else {
			n.Keeps = append(n.Keeps, desired.GuestClaim()...)
		}
	}
	return n, desired
}

func (s *Checker) createAction(p NodePlan) layout.NodeAction {
	switch {
	case p.Replacement, p.Unknown["cluster"], p.Unknown["role"]:
		return layout.KeepNode
	case s.inventory.Plan.InState(p.Spec.Cluster, p.Spec.Name):
		return layout.RecreateNode
	}
	return layout.AddNode
}

// among parts the claims that others has too from the rest.
func among(claims, others []spec.Claim) (shared, rest []spec.Claim) {
	for _, claim := range claims {
		if slices.ContainsFunc(others, claim.Same) {
			shared = append(shared, claim)
		} else {
			rest = append(rest, claim)
		}
	}
	return shared, rest
}
