package k8scluster

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/mark"
)

// uidKey holds kubenode.ClusterUID of the cluster that was last applied to.
const uidKey = "cluster_uid"

func (m model) cluster() mark.Cluster {
	return mark.Cluster{Name: m.Name.ValueString(), ID: m.ClusterID.ValueString()}
}

// nodes is nil for a cluster of other providers' VMs, which needs no Proxmox settings.
func (r *clusterResource) nodes() (*node.Service, error) {
	nodes, err := r.Connections.Nodes()
	if errors.Is(err, connection.ErrUnknown) {
		return nil, err
	}
	return nodes, nil
}

// knownMachines describes the VMs. awaited names the Nodes that an earlier apply has waited for.
func knownMachines(vms []members.Member, awaited []string) []kubenode.KnownMachine {
	return lists.Map(vms, func(vm members.Member) kubenode.KnownMachine {
		return vm.KnownMachine(slices.Contains(awaited, vm.Node().Name))
	})
}

// checkOwnCluster comes before a write to Kubernetes. Our VMs' Nodes decide. Without any, the cluster
// has to be the one last applied to, unless the configuration now names another.
func (r *clusterResource) checkOwnCluster(ctx context.Context, client *kube.Client, m, prior model, recordedUID string) error {
	uid := kubenode.ClusterUID(ctx, client)
	if uid != "" && uid == recordedUID {
		return nil
	}
	found, err := kubenode.ListIfAllowed(ctx, client)
	var vms []members.Member
	if err == nil && r.Nodes != nil {
		vms, _, err = r.Nodes.Members.List(ctx, m.cluster())
	}
	ours := knownMachines(vms, prior.nodeNames())
	switch summary := "The kubeconfig of " + m.Name.ValueString() + " is another cluster's"; {
	case err != nil || kubenode.IsOwnCluster(found, ours):
		return err
	case kubenode.IsOtherCluster(found, ours):
		return problem.At("kubernetes", summary,
			"No Node at %s has the system UUID of a VM of this cluster, so nothing was applied. Point the kubeconfig at the right cluster.", client.Server())
	case uid != "" && recordedUID != "" && m.Kubernetes.Equal(prior.Kubernetes):
		return problem.At("kubernetes", summary,
			"The cluster at %s is not the one last applied to: its namespace kube-system has another UID. Nothing was applied. "+
				"Point the kubeconfig at the right cluster. If this one has taken its place, apply with -replace on this resource.", client.Server())
	}
	return nil
}

// recordUID notes the cluster, unless it is one that a write would have been refused to. An update
// that writes nothing has not checked that.
func (r *clusterResource) recordUID(ctx context.Context, m, prior model, state kit.PrivateState, diags *diag.Diagnostics) {
	if m.IfRunning.ValueBool() { // It goes by the Nodes alone.
		return
	}
	client, _ := r.client(ctx, m)
	uid, recorded := kubenode.ClusterUID(ctx, client), kit.LoadPrivate[string](ctx, state, uidKey, diags)
	if uid != "" && uid != recorded && r.checkOwnCluster(ctx, client, m, prior, recorded) == nil {
		kit.SavePrivate(ctx, state, uidKey, uid, diags)
	}
}

// runningClient is nil unless the API server answers now, with a Node of one of the cluster's VMs.
// Any error is left for the resource that follows the nodes to report.
func (r *clusterResource) runningClient(ctx context.Context, m model) (client *kube.Client, hasVMs bool) {
	if r.Nodes == nil {
		return nil, false
	}
	vms, _, err := r.Nodes.Members.List(ctx, m.cluster())
	if err != nil || len(vms) == 0 {
		return nil, err != nil
	}
	client, _ = r.client(ctx, m)
	if found, _ := (rollout.Cluster{Client: client}).TryListNodes(ctx); !kubenode.IsOwnCluster(found, knownMachines(vms, nil)) {
		return nil, true
	}
	return client, true
}
