package rollout

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
)

// CheckVolumes refuses a rebuild that would erase local volumes. It is for before and after the drain.
func (t *Permit) CheckVolumes(ctx context.Context, e drain.Erasure) error {
	return t.member.checkVolumes(ctx, e)
}

// erases tells that the node goes for good from a machine that still has its disks.
func (m *member) erases(machine Machine) bool {
	_, gone := machine.(GoneMachine)
	return !m.rolling && !gone
}

func (m *member) checkVolumes(ctx context.Context, e drain.Erasure) error {
	if m.client == nil || m.teardown || m.forced || m.policy.DeleteLocalVolumes {
		return nil
	}
	var s drain.Snapshot
	err := m.call(ctx, "look for local volumes on Node "+m.node.Name, func(ctx context.Context) error {
		if err := listVolumes(ctx, m.client, &s); err != nil || !s.HasLocalVolumes() {
			return err
		}
		nodes, err := m.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		pods, err := m.allPods(ctx)
		if err == nil {
			s.Nodes, s.Pods = nodes.Items, slices.Concat(pods.Items, m.evicted)
		}
		return err
	})
	if err != nil {
		return err
	}
	if loss := e.Loss(ctx, s, m.node); len(loss.Volumes) > 0 {
		return loss.Refusal(m.override(drain.Permission + " = true"))
	}
	return nil
}

// requireVolumesGivenUp is for a removal that would go on without the API server.
func (m *member) requireVolumesGivenUp(machine Machine, why string) error {
	if !m.erases(machine) || m.policy.DeleteLocalVolumes {
		return nil
	}
	return problem.Refuse(drain.Permission, "Cannot tell whether "+m.node.Name+" has local volumes",
		"The Kubernetes API server cannot be reached, and %s. Nothing was erased. Start a control plane and run again. To give up whatever is on the node, %s",
		why, m.override(drain.Permission+" = true"))
}
