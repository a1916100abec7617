package members

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// KnownMachine is the member as evidence of whose cluster a kubeconfig reaches. awaited tells that an
// apply has seen its Node, as it has that of the control plane that started the cluster.
func (m Member) KnownMachine(awaited bool) kubenode.KnownMachine {
	inService := m.Running && !m.Mark.Unfinished && !m.Mark.Failed && m.Mark.Roll.Kind == ""
	return kubenode.KnownMachine{Identity: m.Node(), InService: inService, Registered: awaited || m.Mark.BootstrapRole == mark.Initialises}
}

// NoteRegistered records, in a refresh, that the node's Node has been seen.
func (s *Service) NoteRegistered(ctx context.Context, n *state.Node, client *kube.Client) {
	if client != nil && !n.Record.Registered {
		n.Record.Registered = n.InKubernetes("").IsAmong(s.kubernetesNodes(ctx, client))
	}
	if n.Record.Registered && n.FailedCreate {
		n.Pending = append(n.Pending, state.PendingUntaint)
	}
}

// CheckOwnCluster fails if a node's kubeconfig reaches another cluster. If that gives no answer,
// c keeps the check, and makes it before its first write.
func (s *Service) CheckOwnCluster(ctx context.Context, n state.Node, c *rollout.Cluster) error {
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
func (s *Service) checkOwnNodes(ctx context.Context, n state.Node, client *kube.Client, nodes []corev1.Node) error {
	if n.InKubernetes("").IsAmong(nodes) {
		return nil
	}
	found, _, err := s.List(ctx, n.Spec.ClusterRef())
	if err != nil {
		return err
	}
	known := make([]kubenode.KnownMachine, len(found))
	for i, member := range found {
		own := member.ID == n.ID
		known[i] = member.KnownMachine(n.Spec.WaitFor == spec.WaitNode && (own || member.Role == mark.ControlPlane) || own && n.Record.Registered)
	}
	if !kubenode.IsOtherCluster(nodes, known) {
		return nil
	}
	return otherCluster(n, client, nodes)
}

func otherCluster(n state.Node, client *kube.Client, nodes []corev1.Node) error {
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

// CheckCleanup is that check for a cleanup resource, which knows only the VM.
func (s *Service) CheckCleanup(ctx context.Context, m *vm.Machine, c *rollout.Cluster) error {
	if m.Mark == nil {
		return nil
	}
	n := state.Node{Identity: m.Identity}
	n.Spec.Name, n.Spec.Cluster, n.Spec.ClusterID = m.Mark.KubernetesName(), m.Mark.Cluster, m.Mark.ClusterID
	return s.CheckOwnCluster(ctx, n, c)
}
