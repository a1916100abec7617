package preflight

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/cluster/change"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
)

// NodePlan is what a plan does to one node.
type NodePlan struct {
	// Before is nil for a create, and Spec for a removal.
	Before  *state.Node
	Spec    *spec.Node
	Unknown spec.Unknown
	// Replacement is set on both the delete and the create of a replacement, but not on the create of a tainted node.
	Replacement bool
	Access      members.Access
}

// clusterChanges gathers the plans of all nodes, which one process makes.
type clusterChanges struct {
	mu     sync.Mutex
	change change.Review
	// access has each cluster's Kubernetes access, as last applied to a node that this plan removes.
	access     map[string]members.Access
	identities map[identity][]identityHolder
}

// CheckCluster judges a node's plan together with those of the others. Of the nodes that an edit
// concerns, the last one planned gets the refusal.
func (c *Checker) CheckCluster(ctx context.Context, p NodePlan) error {
	n, desired := c.changedNode(p)
	if desired.Name == "" {
		return nil
	}
	all := &c.changes
	all.mu.Lock()
	defer all.mu.Unlock()
	if goes := n.Action == change.RemoveNode || n.Action == change.RecreateNode; goes && all.access[n.Cluster].Cluster.Client == nil {
		if all.access == nil {
			all.access = map[string]members.Access{}
		}
		all.access[n.Cluster] = p.Access
	}
	err := errors.Join(all.change.Plan(n), all.checkIdentities(p), c.checkStart(ctx, p), c.nodes.Skew.FinishPlan(desired))
	if !all.change.NeedsExisting(n.Cluster) {
		return err
	}
	existing, listErr := c.existingNodes(ctx, desired.ClusterRef(), all.access[n.Cluster])
	if listErr != nil {
		return errors.Join(err, listErr)
	}
	return errors.Join(err, all.change.SetExisting(n.Cluster, existing))
}

func (c *Checker) checkStart(ctx context.Context, p NodePlan) error {
	if p.Spec == nil {
		return nil
	}
	kept := p.Before != nil && !p.Replacement && !p.Before.WasUntainted()
	starts := p.Spec.Started && !p.Unknown["started"] && (p.Before == nil || !p.Before.Spec.Started)
	return c.nodes.Joins.CheckPlannedStart(ctx, *p.Spec, kept, starts, p.Access)
}

func (c *Checker) changedNode(p NodePlan) (n change.Node, desired spec.Node) {
	if p.Spec != nil {
		desired = *p.Spec
	} else {
		desired = p.Before.Spec
	}
	n = change.Node{Cluster: desired.Cluster, Name: desired.Name, ControlPlane: desired.Role == mark.ControlPlane}
	switch {
	case p.Spec == nil:
		n.Action, n.Frees = change.RemoveNode, p.Before.Claims()
	case p.Before == nil:
		// An unknown bridge or VLAN may be a network apart. The create checks the addresses again.
		if p.Unknown["networks"] {
			desired.Networks = nil
		}
		n.Action, n.Takes = c.createAction(p), desired.Claims()
	case p.Replacement:
		n.Name, n.Successor = cmp.Or(p.Before.Spec.Name, desired.Name), desired.Name
		n.Keeps, n.Frees = splitShared(p.Before.Claims(), desired.Claims())
	default:
		n.Keeps = append(p.Before.Claims(), spec.NetworkClaims(desired.Networks)...)
		if was := p.Before.Spec; desired.MovesGuestFrom(was) {
			n.Frees, n.Takes = was.GuestClaim(), desired.GuestClaim()
			_, n.Keeps = splitShared(n.Keeps, n.Frees)
		} else {
			n.Keeps = append(n.Keeps, desired.GuestClaim()...)
		}
		if !p.Unknown["networks"] {
			n.Takes = append(n.Takes, spec.AddedClaims(p.Before.Record.Applied.Networks, desired.Networks)...)
		}
	}
	return n, desired
}

func (c *Checker) createAction(p NodePlan) change.Action {
	switch {
	case p.Replacement, p.Unknown["cluster"], p.Unknown["role"]:
		return change.KeepNode
	case c.inventory.Plan.InState(p.Spec.Cluster, p.Spec.Name):
		return change.RecreateNode
	}
	return change.AddNode
}

// splitShared separates the claims that others also has from the rest.
func splitShared(claims, others []spec.Claim) (shared, rest []spec.Claim) {
	for _, claim := range claims {
		if slices.ContainsFunc(others, claim.Same) {
			shared = append(shared, claim)
		} else {
			rest = append(rest, claim)
		}
	}
	return shared, rest
}

// existingNodes joins the marks in Proxmox with the Nodes in Kubernetes, if that answers.
func (c *Checker) existingNodes(ctx context.Context, cluster mark.Cluster, access members.Access) ([]change.ExistingNode, error) {
	listing, guests, err := c.inventory.GuestsSince(ctx, time.Time{})
	if err != nil {
		return nil, err
	}
	guests = slices.DeleteFunc(guests, func(guest inventory.Guest) bool { return !cluster.Includes(guest.Mark) })
	nodes := c.nodes.Members.KnownNodes(ctx, access)
	others := map[string]*corev1.Node{}
	for i := range nodes {
		others[nodes[i].Name] = &nodes[i]
	}
	existing, own := make([]change.ExistingNode, len(guests)), map[string]*corev1.Node{}
	for i, guest := range guests {
		if existing[i], err = c.existingVM(ctx, guest); err != nil {
			return nil, err
		}
		settings, _ := c.inventory.Config(ctx, listing.Guests[guest.ID]) // GuestsSince has cached it.
		if found := others[guest.Mark.KubernetesName()]; found != nil && (kubenode.Identity{UUID: settings.UUID()}).Is(found) {
			own[guest.Mark.Name] = found
		}
	}
	// With no Node of ours it may be another cluster that answers, whose Nodes must not count.
	if len(own) == 0 {
		return withAssumedPods(existing), nil
	}
	for i, guest := range guests {
		found := own[guest.Mark.Name]
		existing[i].Up = existing[i].Up && found != nil && kubenode.IsUp(found)
		delete(others, guest.Mark.KubernetesName())
	}
	for name, found := range others {
		own[name] = found
		existing = append(existing, change.ExistingNode{Name: name, ControlPlane: kubenode.IsControlPlane(found), Joined: true, Up: kubenode.IsUp(found)})
	}
	return change.WithPods(existing, own, tryListPods(ctx, access)), nil
}

func (c *Checker) existingVM(ctx context.Context, guest inventory.Guest) (change.ExistingNode, error) {
	mk := guest.Mark
	power, err := c.inventory.HostPower(ctx, guest.Host, time.Time{})
	if err != nil && !inventory.IsUnreadable(err) {
		return change.ExistingNode{}, err
	}
	n := change.ExistingNode{Name: mk.Name, ControlPlane: mk.Role == mark.ControlPlane, Joined: mk.Joined(), Up: power[guest.ID].Running}
	if !n.ControlPlane {
		n.Pool = strings.TrimPrefix(mk.Group, "pool-") // As the module names its spread groups.
	}
	return n, nil
}

// withAssumedPods is for when the pods cannot be listed. It assumes that any worker, and no control plane, can run
// the pods of any other node.
func withAssumedPods(existing []change.ExistingNode) []change.ExistingNode {
	workers := map[string]bool{}
	for i, n := range existing {
		workers[n.Name] = !n.ControlPlane
		existing[i].Pods = []change.PodGroup{{RunsOn: func(node string) bool { return workers[node] }}}
	}
	return existing
}

// tryListPods returns no pods if the cluster does not answer, since a plan must work without it.
func tryListPods(ctx context.Context, access members.Access) []corev1.Pod {
	short, cancel := context.WithTimeout(ctx, members.NodeListTimeout)
	defer cancel()
	list, err := access.Cluster.Client.CoreV1().Pods(metav1.NamespaceAll).List(short, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	return list.Items
}
