package preflight

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/layout"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
)

// existingNodes joins the marks in Proxmox with the Nodes in Kubernetes, if that answers.
func (s *Checker) existingNodes(ctx context.Context, cluster mark.Cluster, reach members.Access) ([]layout.ExistingNode, error) {
	listing, err := s.inventory.Listing(ctx)
	if err != nil {
		return nil, err
	}
	guests, err := s.inventory.Guests(ctx, listing)
	if err != nil {
		return nil, err
	}
	guests = slices.DeleteFunc(guests, func(r inventory.Guest) bool { return !cluster.Includes(r.Mark) })
	nodes := s.members.KnownNodes(ctx, reach)
	others := map[string]*corev1.Node{}
	for i := range nodes {
		others[nodes[i].Name] = &nodes[i]
	}
	existing, own := make([]layout.ExistingNode, len(guests)), map[string]*corev1.Node{}
	for i, r := range guests {
		if existing[i], err = s.existingVM(ctx, r); err != nil {
			return nil, err
		}
		settings, _ := s.inventory.Config(ctx, listing.Guests[r.ID]) // The census has read it.
		if found := others[r.Mark.KubernetesName()]; found != nil && (kubenode.Identity{UUID: settings.UUID()}).Is(found) {
			own[r.Mark.Name] = found
		}
	}
	// Without a Node of ours it may be another cluster that answers, whose Nodes keep nothing safe.
	if len(own) == 0 {
		return withUnseenPods(existing), nil
	}
	for i, r := range guests {
		found := own[r.Mark.Name]
		existing[i].Up = existing[i].Up && found != nil && kubenode.IsUp(found)
		delete(others, r.Mark.KubernetesName())
	}
	for name, found := range others {
		own[name] = found
		existing = append(existing, layout.ExistingNode{Name: name, ControlPlane: kubenode.IsControlPlane(found), Joined: true, Up: kubenode.IsUp(found)})
	}
	return layout.WithPods(existing, own, glancePods(ctx, reach)), nil
}

func (s *Checker) existingVM(ctx context.Context, r inventory.Guest) (layout.ExistingNode, error) {
	mk := r.Mark
	power, err := s.inventory.HostPower(ctx, r.Host, time.Time{})
	if err != nil && !inventory.IsUnreadable(err) {
		return layout.ExistingNode{}, err
	}
	n := layout.ExistingNode{Name: mk.Name, ControlPlane: mk.Role == mark.ControlPlane, Joined: mk.Joined(), Up: power[r.ID].Running}
	if !n.ControlPlane {
		n.Pool = strings.TrimPrefix(mk.Group, "pool-") // As the module names its spread groups.
	}
	return n, nil
}

// withUnseenPods takes it that any worker, and no control plane, can run the pods of any other.
func withUnseenPods(existing []layout.ExistingNode) []layout.ExistingNode {
	workers := map[string]bool{}
	for i, n := range existing {
		workers[n.Name] = !n.ControlPlane
		existing[i].Pods = []layout.PodGroup{{RunsOn: func(node string) bool { return workers[node] }}}
	}
	return existing
}

// glancePods does without an answer, as a plan must.
func glancePods(ctx context.Context, reach members.Access) []corev1.Pod {
	glance, cancel := context.WithTimeout(ctx, members.NodeListTimeout)
	defer cancel()
	list, err := reach.Cluster.Client.CoreV1().Pods(metav1.NamespaceAll).List(glance, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	return list.Items
}
