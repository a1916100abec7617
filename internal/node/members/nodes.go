package members

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node/state"
)

// Access is what an operation needs to reach a node's Kubernetes cluster.
type Access struct {
	// Cluster has no client if no Kubernetes access is configured, or if KubernetesErr says why it is unusable.
	Cluster       rollout.Cluster
	KubernetesErr error
	// Timeout is the whole operation's.
	Timeout time.Duration
}

// KnownNodes returns a cluster's Nodes as first listed in this run, or none without Kubernetes access.
func (s *Service) KnownNodes(ctx context.Context, access Access) []corev1.Node {
	if access.Cluster.Client == nil {
		return nil
	}
	return s.kubernetesNodes(ctx, access.Cluster.Client)
}

// NodeListTimeout is how long a run waits for a cluster to list its Nodes.
const NodeListTimeout = 10 * time.Second

// kubernetesNodes lists a cluster's Nodes once in a run. It returns none if the cluster does not answer, since a
// plan must work without it.
func (s *Service) kubernetesNodes(ctx context.Context, client *kube.Client) []corev1.Node {
	nodes, _ := s.nodeLists.Get(ctx, client, func() ([]corev1.Node, error) {
		short, cancel := context.WithTimeout(ctx, NodeListTimeout)
		defer cancel()
		list, err := client.CoreV1().Nodes().List(short, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			tflog.Debug(ctx, "Doing without the list of Nodes", map[string]any{"reason": err.Error()})
			return nil, nil
		}
		return list.Items, nil
	})
	return nodes
}

var zoneLabels = []string{corev1.LabelTopologyZone, "topology.proxmox.sinextra.dev/zone"}

// WarnOfStaleZone reports a Node whose zone is a host that its VM has left. A zone that is no
// host's name, such as a rack's or an HA group's, is somebody's choice.
func (s *Service) WarnOfStaleZone(ctx context.Context, n *state.Node, region string, client *kube.Client) {
	listing, err := s.inventory.Listing(ctx)
	if client == nil || err != nil {
		return
	}
	nodes, ours := s.kubernetesNodes(ctx, client), n.InKubernetes(region)
	i := slices.IndexFunc(nodes, func(found corev1.Node) bool { return ours.Is(&found) })
	if i < 0 {
		return
	}
	var stale string
	var fixes []string
	for _, label := range zoneLabels {
		if zone, isHost := listing.Host(nodes[i].Labels[label]); isHost && zone.Name != n.Host {
			stale, fixes = zone.Name, append(fixes, label+"="+n.Host)
		}
	}
	if stale != "" {
		problem.Warn(ctx, problem.At("host", "The zone of Node "+nodes[i].Name+" is no longer its host",
			"Its label says %s, and VM %d is on %s. Pods are spread, and volumes on local storage placed, by the label. Migrate the VM back, or run:\n\n"+
				"  kubectl label node %s --overwrite %s", stale, n.ID, n.Host, nodes[i].Name, strings.Join(fixes, " ")))
	}
}
