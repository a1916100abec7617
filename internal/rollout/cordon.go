package rollout

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/kube"
	"terraform-provider-pve/internal/problem"
)

// cordonAnnotation lets a later run tell the cordon of one that was killed from an operator's.
const cordonAnnotation = "terraform-provider-pve/cordoned"

func (m *member) cordon(ctx context.Context) error {
	return m.withNode(ctx, "cordon", func(ctx context.Context, found *corev1.Node) error {
		if found.Spec.Unschedulable {
			return nil
		}
		m.log(ctx, "Cordoning the Node")
		return m.patchCordon(ctx, found, `"true"`, "true")
	})
}

// uncordon lifts our own cordon, and outlasts ctx so that it does so after Ctrl-C too.
func (m *member) uncordon(ctx context.Context) {
	if m.client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxOutage/3)
	defer cancel()
	err := m.withNode(ctx, "uncordon", func(ctx context.Context, found *corev1.Node) error {
		if !cordonedByUs(found) {
			return nil
		}
		m.log(ctx, "Uncordoning the Node")
		return m.patchCordon(ctx, found, "null", "null")
	})
	if err != nil {
		problem.Warn(ctx, problem.New("Node "+m.node.Name+" may still be cordoned",
			"Uncordoning it failed. If the node is to stay, run `kubectl uncordon %s`.", m.node.Name))
	}
}

// patchCordon fails with a conflict if the Node has changed since it was read.
func (m *member) patchCordon(ctx context.Context, node *corev1.Node, annotation, unschedulable string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{%q:%s}},"spec":{"unschedulable":%s}}`,
		node.ResourceVersion, cordonAnnotation, annotation, unschedulable)
	return patchNode(ctx, m.client, node.Name, patch)
}

// cordonedByUs also asks who set the field: `kubectl uncordon` leaves our annotation behind, and
// it must not make the next person's cordon ours.
func cordonedByUs(node *corev1.Node) bool {
	return metav1.HasAnnotation(node.ObjectMeta, cordonAnnotation) && !cordonedByAnother(node)
}

func cordonedByAnother(node *corev1.Node) bool {
	setByAnother := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != kube.FieldManager && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`))
	}
	return slices.ContainsFunc(node.ManagedFields, setByAnother)
}
