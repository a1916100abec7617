package rollout

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/problem"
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
