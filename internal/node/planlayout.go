package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"terraform-provider-pve/internal/cluster/layout"
)

// Planned is what a plan does to one node.
type Planned struct {
	// Before is nil for a create, and Spec for a removal.
	Before  *Node
	Spec    *Spec
	Unknown Unknown
	// Replacement is set on both halves of one. A tainted node's create does not count.
	Replacement bool
	Reach       Reach
}

// wholeChange gathers the plans of all nodes, which one process makes.
type wholeChange struct {
	mu     sync.Mutex
	change layout.Change
	// reaches has each cluster's way to Kubernetes, as a node that goes was last applied with it.
	reaches map[string]Reach
	// refreshed has the nodes that this run has read. If one of them is then created, it is tainted.
	refreshed sync.Map
}

func (s Spec) fullName() string { return s.Cluster + "/" + s.Name }

// CheckWhole judges a node's plan together with those of the others. Of the nodes that an edit
// concerns, the last one planned gets the refusal.
func (s *Service) CheckWhole(ctx context.Context, p Planned) error {
	n, spec := s.changedNode(p)
	if spec.Name == "" {
		return nil
	}
	w := &s.planned.whole
	w.mu.Lock()
	defer w.mu.Unlock()
	if goes := n.Action == layout.RemoveNode || n.Action == layout.RecreateNode; goes && w.reaches[n.Cluster].Cluster.Client == nil {
		if w.reaches == nil {
			w.reaches = map[string]Reach{}
		}
		w.reaches[n.Cluster] = p.Reach
	}
	err := errors.Join(w.change.Plan(n), s.checkPlannedStart(ctx, p), s.lineup(spec.Cluster).settleVersion(spec))
	if !w.change.NeedsSurvey(n.Cluster) {
		return err
	}
	existing, surveyErr := s.existingNodes(ctx, spec.clusterRef(), w.reaches[n.Cluster])
	if surveyErr != nil {
		return errors.Join(err, surveyErr)
	}
	return errors.Join(err, w.change.Survey(n.Cluster, existing))
}

func (s *Service) changedNode(p Planned) (n layout.ChangedNode, spec Spec) {
	if p.Spec != nil {
		spec = *p.Spec
	} else {
		spec = p.Before.Spec
	}
	n = layout.ChangedNode{Cluster: spec.Cluster, Name: spec.Name, ControlPlane: spec.Role == ControlPlane}
	switch {
	case p.Spec == nil:
		n.Action, n.Frees = layout.RemoveNode, p.Before.claims()
	case p.Before == nil:
		// An unknown bridge or VLAN may be a network apart. The create checks the addresses again.
		if p.Unknown["networks"] {
			spec.Networks = nil
		}
		n.Action, n.Takes = s.createAction(p), spec.Claims()
	case p.Replacement:
		n.Name, n.Successor = cmp.Or(p.Before.Spec.Name, spec.Name), spec.Name
		n.Keeps, n.Frees = among(p.Before.claims(), spec.Claims())
	default:
		n.Keeps = append(p.Before.claims(), networkClaims(spec.Networks)...)
		if was := p.Before.Spec; spec.movesGuestFrom(was) {
			n.Frees, n.Takes = was.guestClaim(), spec.guestClaim()
			_, n.Keeps = among(n.Keeps, n.Frees)
		} else {
			n.Keeps = append(n.Keeps, spec.guestClaim()...)
		}
	}
	return n, spec
}

func (s *Service) createAction(p Planned) layout.NodeAction {
	_, inState := s.planned.whole.refreshed.Load(p.Spec.fullName())
	switch {
	case p.Replacement, p.Unknown["cluster"], p.Unknown["role"]:
		return layout.KeepNode
	case inState:
		return layout.RecreateNode
	}
	return layout.AddNode
}

// among parts the claims that others has too from the rest.
func among(claims, others []Claim) (shared, rest []Claim) {
	for _, claim := range claims {
		if slices.ContainsFunc(others, claim.Same) {
			shared = append(shared, claim)
		} else {
			rest = append(rest, claim)
		}
	}
	return shared, rest
}
