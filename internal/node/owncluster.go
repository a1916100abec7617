package node

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
)

// Witness is the member as evidence of whose cluster a kubeconfig reaches. awaited tells that an
// apply has seen its Node, as it has that of the control plane that started the cluster.
func (m Member) Witness(awaited bool) kubenode.KnownMachine {
	inService := m.Running && !m.mark.Unfinished && !m.mark.Failed && m.mark.Roll.Kind == ""
	return kubenode.KnownMachine{Identity: m.Node(), InService: inService, Registered: awaited || m.mark.Part == initialiser}
}

// NoteRegistered records, in a refresh, that the node's Node has been seen.
func (s *Service) NoteRegistered(ctx context.Context, n *Node, client *kube.Client) {
	if client != nil && !n.Record.Registered {
		n.Record.Registered = n.kubernetes("").IsAmong(s.kubernetesNodes(ctx, client))
	}
	if n.Record.Registered && n.failedCreate {
		n.Pending = append(n.Pending, pendingUntaint)
	}
}

// checkOwnCluster fails if a node's kubeconfig reaches another cluster. If that gives no answer,
// c keeps the check, and makes it before its first write.
func (s *Service) checkOwnCluster(ctx context.Context, n Node, c *rollout.Cluster) error {
	client := c.Client
	check := func(ctx context.Context, nodes []corev1.Node) error { return s.checkOwnNodes(ctx, n, client, nodes) }
	nodes, answered := c.TryListNodes(ctx)
	if !answered {
		c.PendingClusterCheck = check
		return nil
	}
	return check(ctx, nodes)
}

// checkOwnNodes reads the VMs after the Nodes: one that still runs had its Node in that list.
func (s *Service) checkOwnNodes(ctx context.Context, n Node, client *kube.Client, nodes []corev1.Node) error {
	if n.kubernetes("").IsAmong(nodes) {
		return nil
	}
	members, _, err := s.MembersOf(ctx, n.Spec.clusterRef())
	if err != nil {
		return err
	}
	witnesses := make([]kubenode.KnownMachine, len(members))
	for i, member := range members {
		own := member.ID == n.ID
		witnesses[i] = member.Witness(n.Spec.WaitFor == WaitNode && (own || member.Role == ControlPlane) || own && n.Record.Registered)
	}
	if !kubenode.IsOtherCluster(nodes, witnesses) {
		return nil
	}
	return otherCluster(n, client, nodes)
}

func otherCluster(n Node, client *kube.Client, nodes []corev1.Node) error {
	name, found := n.Spec.KubernetesName(), "It has no Node named "+n.Spec.KubernetesName()
	if slices.ContainsFunc(nodes, func(node corev1.Node) bool { return node.Name == name }) {
		found = "Its Node " + name + " is another machine's"
	}
	p := problem.At("kubernetes", "The kubeconfig of "+name+" is another cluster's",
		"No Node at %s has the system UUID of a VM of %s. %s. Nothing was changed there, and the VM was left as it is. "+
			"Point the kubeconfig at the right cluster; a destroy uses the kubernetes attribute last applied. "+
			"To destroy the VM without a drain, run again with %s=%s.", client.Server(), n.Spec.Cluster, found, drain.ForceRemovalVariable, name)
	p.Cause = kubenode.ErrOtherCluster
	return p
}

// retireFrom retires a node whose VM may be gone. From another cluster it does so only where no
// drain is owed, and then without a request to that cluster.
func (s *Service) retireFrom(ctx context.Context, n Node, c rollout.Cluster, removal rollout.Removal) error {
	checked := s.checkOwnCluster(ctx, n, &c)
	c, err := c.DisconnectIfOtherCluster(ctx, checked, removal)
	if err != nil {
		return err
	}
	return c.Retire(ctx, removal)
}

// CheckCleanup is that check for a cleanup resource, which knows only the VM.
func (m *Machine) CheckCleanup(ctx context.Context, c *rollout.Cluster) error {
	if m == nil || m.mark == nil {
		return nil
	}
	n := Node{Identity: m.identity}
	n.Spec.Name, n.Spec.Cluster, n.Spec.ClusterID = m.mark.kubernetesName(), m.mark.Cluster, m.mark.ClusterID
	return m.service.checkOwnCluster(ctx, n, c)
}
