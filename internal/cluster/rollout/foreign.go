package rollout

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/client/kube"
)

// ErrForeign marks the error of a kubeconfig that reaches another cluster.
var ErrForeign = errors.New("the kubeconfig is another cluster's")

// Witness is one of our machines, by which our cluster can be told from another.
type Witness struct {
	Node
	// InService tells that it runs, and is neither being made nor being rolled.
	InService bool
	// Registered tells that it is known to have had a Node.
	Registered bool
}

// IsAmong tells whether one of the Nodes is this machine's, under any name.
func (n Node) IsAmong(nodes []corev1.Node) bool {
	return slices.ContainsFunc(nodes, func(found corev1.Node) bool { return n.Is(&found) })
}

// Own tells that a cluster's Nodes prove it ours. One Node with the UUID of a machine of ours does.
func Own(nodes []corev1.Node, ours []Witness) bool {
	return slices.ContainsFunc(ours, func(w Witness) bool { return w.IsAmong(nodes) })
}

// Foreign tells that a cluster is not ours: it has no Node of ours, although a machine in service
// has registered somewhere, or another machine has its name there. A cluster that our machines have
// yet to join is neither.
func Foreign(nodes []corev1.Node, ours []Witness) bool {
	return !Own(nodes, ours) && slices.ContainsFunc(ours, func(w Witness) bool {
		return w.InService && (w.Registered || slices.ContainsFunc(nodes, func(found corev1.Node) bool {
			return found.Name == w.Name && found.Status.NodeInfo.SystemUUID != ""
		}))
	})
}

// UnlessForeign takes the result of a check of the cluster. A removal that owes no drain goes on
// after ErrForeign, with no way to that cluster or its etcd. Any other gets the error back.
func (c Cluster) UnlessForeign(ctx context.Context, checked error, removal Removal) (Cluster, error) {
	waived := removal.Teardown || c.Gate.gates.tearsDown(removal.Node.Name) || RemovalForced(removal.Node.Name)
	if !errors.Is(checked, ErrForeign) || !waived {
		return c, checked
	}
	problem.Warn(ctx, problem.New("Node "+removal.Node.Name+" was not retired",
		"The kubeconfig reaches another cluster, at %s, which was left alone. If its own cluster lives on, delete the Node there, and a control plane's etcd member.", c.Client.Server()))
	c.Client, c.Etcd = nil, etcd.Access{External: true}
	return c, nil
}

// ClusterUID is that of the namespace kube-system, which lives as long as its cluster. It is empty
// unless the API server gives it at once.
func ClusterUID(ctx context.Context, client *kube.Client) string {
	if client == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	namespace, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return string(namespace.UID)
}

// checkOwn makes the check that an outage had put off. Its error may be the API server's.
func (m *member) checkOwn(ctx context.Context) error {
	if m.cluster.CheckOwn == nil || m.client == nil {
		return nil
	}
	nodes, err := listNodes(ctx, m.client)
	if err == nil {
		err = m.cluster.CheckOwn(ctx, nodes)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	m.cluster.CheckOwn = nil
	return nil
}

// Nodes lists them through a short outage of the API server. Credentials that may not get none.
func Nodes(ctx context.Context, client *kube.Client) (nodes []corev1.Node, err error) {
	err = Cluster{Client: client}.member(Node{}).call(ctx, "list the Nodes", func(ctx context.Context) (err error) {
		if nodes, err = listNodes(ctx, client); apierrors.IsForbidden(err) {
			return nil
		}
		return err
	})
	return nodes, err
}
