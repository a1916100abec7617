package k8scluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/cluster/teardown"
	"terraform-provider-pve/internal/node/members"
)

// declareTeardown writes to this run, to the VMs' marks and to the Nodes, as far as each is proven ours.
func (r *clusterResource) declareTeardown(ctx context.Context, m model, recordedUID string) error {
	if !m.tearsDown() {
		teardown.AwaitDeclaring() // The nodes of other provider aliases go next, and cannot wait for it themselves.
		return nil
	}
	var c rollout.Cluster
	c.Client, _ = r.client(ctx, m) // The API server may be gone already, which is one of the things that a teardown is for.
	found, answered := c.TryListNodes(ctx)
	nodes, err := r.nodes()
	var vms []members.Member
	if nodes != nil {
		vms, err = nodes.Members.OwnedVMs(ctx, m.cluster())
	}
	if err != nil {
		return err
	}
	foreign := false
	if answered {
		vms, foreign = m.provenOurs(vms, found, kubenode.ClusterUID(ctx, c.Client), recordedUID)
	}
	names := r.Connections.DeclareTeardown(ctx, vms, m.nodeNames())
	switch {
	case c.Client == nil || foreign || !answered:
	case m.NodeNames.IsNull():
		teardown.Annotate(ctx, c.Client, m.Name.ValueString(), nil)
	case len(names) > 0:
		teardown.Annotate(ctx, c.Client, m.Name.ValueString(), names)
	}
	return ctx.Err()
}

// provenOurs returns the VMs that a teardown may mark, and whether the Nodes are another cluster's.
// uid is that of the cluster that answered, and recordedUID that of the one last applied to.
func (m model) provenOurs(vms []members.Member, found []corev1.Node, uid, recordedUID string) (ours []members.Member, foreign bool) {
	evidence := knownMachines(vms, m.nodeNames())
	uidChanged := uid != "" && recordedUID != "" && uid != recordedUID
	own := kubenode.IsOwnCluster(found, evidence) || uid != "" && uid == recordedUID
	foreign = !own && (uidChanged || kubenode.IsOtherCluster(found, evidence))
	if m.ClusterID.IsNull() && (own || foreign && !uidChanged) {
		// Without an id the marks may be those of another cluster of this name, and only a Node shows that they are not.
		vms = slices.DeleteFunc(vms, func(vm members.Member) bool {
			return !vm.Node().IsAmong(found) && (foreign || !slices.Contains(m.nodeNames(), vm.Node().Name))
		})
	}
	return vms, foreign
}

func (r *clusterResource) endTeardown(ctx context.Context, m model) error {
	if !m.tearsDown() {
		return nil
	}
	names := m.nodeNames()
	nodes, err := r.nodes()
	if nodes != nil {
		err = nodes.Members.EndTeardown(ctx, m.cluster())
	}
	if err != nil {
		return err
	}
	r.Connections.Queues().SetTeardown(names, false)
	client, err := r.readyClient(ctx, m)
	if err == nil {
		err = r.checkOwnCluster(ctx, client, m, model{}, "")
	}
	if err != nil {
		return err
	}
	return teardown.Cancel(ctx, client, m.Name.ValueString(), names)
}
