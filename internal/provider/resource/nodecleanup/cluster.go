package nodecleanup

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/provider/kit"
)

// clusterKey holds kubenode.ClusterUID of the cluster in which the machine's Node was first seen.
const clusterKey = "cluster_uid"

func (r *cleanupResource) recordCluster(ctx context.Context, m model, machine identity, state kit.PrivateState, diags *diag.Diagnostics) {
	if kit.LoadPrivate[string](ctx, state, clusterKey, diags) != "" {
		return
	}
	if found := r.tryGetNode(ctx, m); found != nil && machine.node(m.name()).Is(found) {
		client, _ := r.Connections.Kubernetes(ctx, m.Kubernetes) // It has just answered.
		kit.SavePrivate(ctx, state, clusterKey, kubenode.ClusterUID(ctx, client), diags)
	}
}

// checkCluster keeps a Node from passing for gone because another cluster does not have it.
func (m model) checkCluster(ctx context.Context, c rollout.Cluster, machine kubenode.Identity, recordedUID string) error {
	if recordedUID == "" {
		return nil
	}
	if uid := kubenode.ClusterUID(ctx, c.Client); uid == "" || uid == recordedUID {
		return nil
	}
	if nodes, _ := c.TryListNodes(ctx); machine.IsAmong(nodes) {
		return nil
	}
	p := problem.At("kubernetes", "The kubeconfig of "+m.name()+" is another cluster's",
		"The cluster at %s is not the one that had this Node: its namespace kube-system has another UID. Nothing was changed there. "+
			"Point the kubeconfig at the right cluster. If that is gone for good, run again with %s=%s.", c.Client.Server(), drain.ForceRemovalVariable, m.name())
	p.Cause = kubenode.ErrOtherCluster
	return p
}
