package kubenode

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/client/kube"
)

// ErrOtherCluster marks the error of a kubeconfig that reaches another cluster.
var ErrOtherCluster = errors.New("the kubeconfig is another cluster's")

// KnownMachine is one of our machines, by which our cluster can be told from another.
type KnownMachine struct {
	Identity
	// InService tells that it runs, and is neither being made nor being rolled.
	InService bool
	// Registered tells that it is known to have had a Node.
	Registered bool
}

// IsOwnCluster tells that a cluster's Nodes prove it ours. One Node with the UUID of a machine of ours does.
func IsOwnCluster(nodes []corev1.Node, ours []KnownMachine) bool {
	return slices.ContainsFunc(ours, func(w KnownMachine) bool { return w.IsAmong(nodes) })
}

// IsOtherCluster tells that a cluster is not ours: it has no Node of ours, although a machine in service
// has registered somewhere, or another machine has its name there. A cluster that our machines have
// yet to join is neither.
func IsOtherCluster(nodes []corev1.Node, ours []KnownMachine) bool {
	return !IsOwnCluster(nodes, ours) && slices.ContainsFunc(ours, func(w KnownMachine) bool {
		return w.InService && (w.Registered || slices.ContainsFunc(nodes, func(found corev1.Node) bool {
			return found.Name == w.Name && found.Status.NodeInfo.SystemUUID != ""
		}))
	})
}

// ClusterUID is that of the namespace kube-system, which lives as long as its cluster. It is empty
// unless the API server gives it at once.
func ClusterUID(ctx context.Context, client *kube.Client) string {
	if client == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, ProbeTimeout)
	defer cancel()
	namespace, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return string(namespace.UID)
}
