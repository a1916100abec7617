package members

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/rollout"
)

// Access is how an operation gets at the node's cluster, and how patient it is.
type Access struct {
	// Cluster has no client when the node has no way to Kubernetes, or KubernetesErr says why not.
	Cluster       rollout.Cluster
	KubernetesErr error
	// Timeout is the operation's timeout.
	Timeout time.Duration
}

// KnownNodes is the run's one list of a cluster's Nodes.
func (s *Service) KnownNodes(ctx context.Context, reach Access) []corev1.Node {
	if reach.Cluster.Client == nil {
		return nil
	}
	return s.kubernetesNodes(ctx, reach.Cluster.Client)
}

// NodeListTimeout is all that a run gives a cluster to list its Nodes. The version checks go by that list.
const NodeListTimeout = 10 * time.Second

// kubernetesNodes asks a cluster once in a run. One that does not answer has none: a plan must work without it.
func (s *Service) kubernetesNodes(ctx context.Context, client *kube.Client) []corev1.Node {
	nodes, _ := s.nodeLists.Get(ctx, client, func() ([]corev1.Node, error) {
		glance, cancel := context.WithTimeout(ctx, NodeListTimeout)
		defer cancel()
		list, err := client.CoreV1().Nodes().List(glance, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			tflog.Debug(ctx, "Doing without the list of Nodes", map[string]any{"reason": err.Error()})
			return nil, nil
		}
		return list.Items, nil
	})
	return nodes
}
