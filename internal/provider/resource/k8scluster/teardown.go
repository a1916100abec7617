package k8scluster

import (
	"context"
	"slices"

	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/cluster/teardown"
	"terraform-provider-pve/internal/node"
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
	var vms []node.Member
	if nodes != nil {
		vms, err = nodes.OwnedVMs(ctx, m.cluster())
	}
	if err != nil {
		return err
	}
	foreign := false
	if answered {
		ours, uid := witnesses(vms, m.nodeNames()), kubenode.ClusterUID(ctx, c.Client)
		moved := uid != "" && recordedUID != "" && uid != recordedUID
		own := kubenode.IsOwnCluster(found, ours) || uid != "" && uid == recordedUID
		foreign = !own && (moved || kubenode.IsOtherCluster(found, ours))
		if m.ClusterID.IsNull() && (own || foreign && !moved) {
			// Without an id the marks may be a namesake's, and only a Node shows that they are not.
			vms = slices.DeleteFunc(vms, func(vm node.Member) bool {
				return !vm.Node().IsAmong(found) && (foreign || !slices.Contains(m.nodeNames(), vm.Node().Name))
			})
		}
	}
	names := append(m.nodeNames(), node.NodeNames(vms)...)
	r.Connections.Queues().SetTeardown(names, true)
	if len(vms) > 0 {
		nodes.DeclareTeardown(ctx, vms)
	}
	switch {
	case c.Client == nil || foreign || !answered:
	case m.NodeNames.IsNull():
		teardown.Annotate(ctx, c.Client, m.Name.ValueString(), nil)
	case len(names) > 0:
		teardown.Annotate(ctx, c.Client, m.Name.ValueString(), names)
	}
	return ctx.Err()
}

func (r *clusterResource) endTeardown(ctx context.Context, m model) error {
	if !m.tearsDown() {
		return nil
	}
	names := m.nodeNames()
	nodes, err := r.nodes()
	if nodes != nil {
		err = nodes.EndTeardown(ctx, m.cluster())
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

func (r *clusterResource) permitTeardown(ctx context.Context, m model) error {
	nodes, _ := r.Connections.Nodes() // Without Proxmox there are no marks to write.
	if nodes == nil {
		return nil
	}
	needs, err := nodes.TeardownNeeds(ctx, m.nodeNames())
	if err != nil {
		return err
	}
	return r.Connections.CheckPrivileges(ctx, "declare the teardown of "+m.Name.ValueString(), needs...)
}
