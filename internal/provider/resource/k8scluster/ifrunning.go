package k8scluster

import (
	"context"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
)

// runningClient is nil unless the API server answers now, with a Node of one of the cluster's VMs.
// Whatever is amiss is left for the resource that follows the nodes to report.
func (r *clusterResource) runningClient(ctx context.Context, m model) (client *kube.Client, hasVMs bool) {
	nodes, _ := r.nodes()
	if nodes == nil {
		return nil, false
	}
	vms, _, err := nodes.MembersOf(ctx, m.cluster())
	if err != nil || len(vms) == 0 {
		return nil, err != nil
	}
	client, _ = r.client(ctx, m)
	if found, _ := (rollout.Cluster{Client: client}).TryListNodes(ctx); !kubenode.IsOwnCluster(found, witnesses(vms, nil)) {
		return nil, true
	}
	return client, true
}
