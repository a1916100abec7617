package rollout

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// WhyNotBack says what the node still lacks after a roll, or nothing once it is back.
func (c Cluster) WhyNotBack(ctx context.Context, r Roll, d PriorState) (string, error) {
	m := c.member(r.Node)
	if m.client != nil {
		brief, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
		defer cancel()
		found, err := m.client.CoreV1().Nodes().Get(brief, r.Node.Name, metav1.GetOptions{})
		switch {
		case err != nil && ignoreGone(err) != nil:
			return "the API server did not answer (" + err.Error() + ")", nil
		case err != nil || !r.Node.Is(found):
			return "it had not registered its Node", nil
		case d.BootID != "" && found.Status.NodeInfo.BootID == d.BootID:
			return "its kubelet had not reported since the restart", nil
		case !kubenode.IsReady(found):
			return "its Node was not Ready", nil
		}
		if taints := newTaints(found, d.Taints); len(taints) > 0 {
			return "its Node had " + taints[0].describe(), nil
		}
	}
	if !r.ControlPlane || c.Etcd.External {
		return "", nil
	}
	why, err := m.whyNoMember(ctx)
	if errors.Is(err, etcd.ErrUnreachable) || errors.Is(err, errUnreachable) {
		return "etcd or the API server did not answer", nil
	}
	return why, err
}

func (m *member) whyNoMember(ctx context.Context) (string, error) {
	s, err := m.findSeat(ctx)
	switch {
	case errors.Is(err, errUnsafe) || err == nil && s.api != nil && (s.self == nil || !s.self.Healthy || s.self.Learner):
		return "it was not a healthy etcd member", nil
	case err == nil && s.controller != nil && s.self == nil && len(s.members) > 0:
		return "it was not an etcd member", nil
	}
	return "", err
}

// RestoreCordon makes the node as schedulable as it was before its roll.
func (c Cluster) RestoreCordon(ctx context.Context, node kubenode.Identity, d PriorState) error {
	m := c.member(node)
	if m.client == nil {
		return nil
	}
	return m.withNode(ctx, "uncordon", func(ctx context.Context, found *corev1.Node) error {
		switch {
		case d.Cordoned && !found.Spec.Unschedulable: // A rebuild made a new Node.
			return m.patchCordon(ctx, found, "null", "true")
		case c.Queue.mayUncordon(found):
			m.log(ctx, "Uncordoning the Node")
			return m.patchCordon(ctx, found, "null", "null")
		}
		return nil
	})
}
