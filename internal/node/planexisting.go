package node

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/layout"
)

// existingNodes joins the marks in Proxmox with the Nodes in Kubernetes, if that answers.
func (s *Service) existingNodes(ctx context.Context, cluster ClusterRef, reach Reach) ([]layout.ExistingNode, error) {
	listing, err := s.listing(ctx)
	if err != nil {
		return nil, err
	}
	residents, err := s.census(ctx, listing)
	if err != nil {
		return nil, err
	}
	residents = slices.DeleteFunc(residents, func(r resident) bool { return !cluster.counts(r.mark) })
	nodes := s.knownNodes(ctx, reach)
	others := map[string]*corev1.Node{}
	for i := range nodes {
		others[nodes[i].Name] = &nodes[i]
	}
	existing, own := make([]layout.ExistingNode, len(residents)), map[string]*corev1.Node{}
	for i, r := range residents {
		if existing[i], err = s.existingVM(ctx, r); err != nil {
			return nil, err
		}
		settings, _ := s.config(ctx, listing.Guests[r.id]) // The census has read it.
		if found := others[r.mark.kubernetesName()]; found != nil && (kubenode.Identity{UUID: settings.UUID()}).Is(found) {
			own[r.mark.Name] = found
		}
	}
	// Without a Node of ours it may be another cluster that answers, whose Nodes keep nothing safe.
	if len(own) == 0 {
		return withUnseenPods(existing), nil
	}
	for i, r := range residents {
		found := own[r.mark.Name]
		existing[i].Up = existing[i].Up && found != nil && kubenode.IsUp(found)
		delete(others, r.mark.kubernetesName())
	}
	for name, found := range others {
		own[name] = found
		existing = append(existing, layout.ExistingNode{Name: name, ControlPlane: kubenode.IsControlPlane(found), Joined: true, Up: kubenode.IsUp(found)})
	}
	return layout.WithPods(existing, own, s.glancePods(ctx, reach)), nil
}

func (s *Service) existingVM(ctx context.Context, r resident) (layout.ExistingNode, error) {
	mk := r.mark
	power, err := s.hostPower.get(ctx, r.host, func() (map[int]proxmox.Power, error) { return s.api.HostPower(ctx, r.host) })
	if err != nil && !outOfSight(err) {
		return layout.ExistingNode{}, err
	}
	n := layout.ExistingNode{Name: mk.Name, ControlPlane: mk.Role == ControlPlane, Joined: mk.joined(), Up: power[r.id].Running}
	if !n.ControlPlane {
		n.Pool = strings.TrimPrefix(mk.Group, "pool-") // As the module names its spread groups.
	}
	return n, nil
}

// joined tells that nothing speaks against the node being in its cluster.
func (m mark) joined() bool { return m.Part == "" && !m.Unfinished && !m.Failed }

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
func (s *Service) glancePods(ctx context.Context, reach Reach) []corev1.Pod {
	glance, cancel := context.WithTimeout(ctx, nodeListTimeout)
	defer cancel()
	list, err := reach.Cluster.Client.CoreV1().Pods(metav1.NamespaceAll).List(glance, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	return list.Items
}
