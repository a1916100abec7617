package rollout

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/quorum"
	"terraform-provider-pve/internal/distro/all"
)

func (m *member) warnOfStranger(ctx context.Context, found *corev1.Node) {
	problem.Warn(ctx, problem.New("Node "+found.Name+" was left alone",
		"Nothing shows that it is the machine being retired: it reports system UUID %q and provider id %q, and the machine has %q and %q. "+
			"If that Node is stale, run `kubectl delete node %s`.",
		found.Status.NodeInfo.SystemUUID, found.Spec.ProviderID, m.node.UUID, m.node.ProviderID, found.Name))
}

func (m *member) warnOfLeftover(ctx context.Context, why string) {
	problem.Warn(ctx, problem.New("Node "+m.node.Name+" may still be registered",
		"%s If the cluster lives on, run `kubectl delete node %s`.", why, m.node.Name))
}

func (m *member) warnOfKubelet(ctx context.Context) {
	problem.Warn(ctx, problem.New("Node "+m.node.Name+" may register again",
		"It was drained and deleted, but its machine was not powered off, and a kubelet registers again when it restarts. "+
			"Destroy or stop the machine. With vm_id and vm_uuid set, it is powered off first."))
}

// WarnIfCannotLeaveEtcd says at plan that a control plane's removal will be refused, or leave a member behind.
func (c Cluster) WarnIfCannotLeaveEtcd(ctx context.Context, node kubenode.Identity, rebuild bool) {
	m := c.member(node)
	if c.Etcd.External || c.Etcd.Usable() {
		return
	}
	outcome := "Unless a destroy takes all control planes, the apply refuses to destroy it"
	if m.client == nil {
		outcome = "Its VM is destroyed all the same, so unless a cleanup resource does it or all control planes go, do it yourself first"
	} else if found, err := m.peek(ctx); err == nil && (found == nil || all.ControllerOf(found) != nil) {
		return
	}
	if rebuild {
		outcome = "The apply refuses to rebuild it. Set etcd, or replace the node after running"
	}
	problem.Warn(ctx, problem.At("etcd", "No way to take "+node.Name+" out of etcd",
		"It has neither etcd credentials nor etcd.external. %s:\n\n%s", outcome, quorum.RemoveByHand(node.Name)))
}
