package rollout

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// TryListNodes returns the Nodes, and whether the API server gave them at once.
func (c Cluster) TryListNodes(ctx context.Context) (nodes []corev1.Node, answered bool) {
	if c.Client == nil {
		return nil, false
	}
	nodes, err := listNodes(ctx, c.Client)
	return nodes, err == nil
}

// ServerVersion is empty unless the API server tells it at once.
func (c Cluster) ServerVersion(ctx context.Context) string {
	if c.Client == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
	defer cancel()
	var info version.Info
	body, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil || json.Unmarshal(body, &info) != nil {
		return ""
	}
	return info.GitVersion
}

// Registered returns the cluster's Nodes as Kubernetes alone has them. It asks once, briefly.
func (c Cluster) Registered(ctx context.Context) ([]Peer, error) {
	nodes, err := listNodes(ctx, c.Client)
	if err != nil {
		return nil, c.Client.Explain("list the Nodes", err)
	}
	peers := make([]Peer, len(nodes))
	for i := range nodes {
		peers[i].observe(&nodes[i])
	}
	return peers, nil
}

// IsMachine tells whether the peer's Node is that of a machine.
func (p Peer) IsMachine(machine kubenode.Identity) bool { return p.found != nil && machine.Is(p.found) }

// listNodes asks once, briefly.
func listNodes(ctx context.Context, client *kube.Client) ([]corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
	defer cancel()
	list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}
