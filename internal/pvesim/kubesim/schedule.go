package kubesim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// schedule binds each waiting pod to the node that has fewest of its siblings, then fewest pods.
// It also brings the items of pods up to date.
func (k *Kubelets) schedule(ctx context.Context, nodes []corev1.Node, pods []corev1.Pod) error {
	var errs []error
	for i := range pods {
		pod := &pods[i]
		if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
			continue
		}
		name, found := chooseNode(pod, nodes, pods)
		if !found {
			continue
		}
		err := k.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: name},
		}, metav1.CreateOptions{})
		if err == nil {
			pod.Spec.NodeName = name
		} else if !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("binding pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
	}
	return errors.Join(errs...)
}

func chooseNode(pod *corev1.Pod, nodes []corev1.Node, pods []corev1.Pod) (string, bool) {
	var candidates []string
	for i := range nodes {
		if fits(pod, &nodes[i]) {
			candidates = append(candidates, nodes[i].Name)
		}
	}
	if len(candidates) == 0 {
		return "", false
	}
	siblings, all := map[string]int{}, map[string]int{}
	for i := range pods {
		if other := &pods[i]; other.DeletionTimestamp == nil && !finished(other) {
			all[other.Spec.NodeName]++
			if owner(other) == owner(pod) {
				siblings[other.Spec.NodeName]++
			}
		}
	}
	return slices.MinFunc(candidates, func(a, b string) int {
		return cmp.Or(cmp.Compare(siblings[a], siblings[b]), cmp.Compare(all[a], all[b]), cmp.Compare(a, b))
	}), true
}

func owner(pod *corev1.Pod) types.UID {
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		return controller.UID
	}
	return ""
}

func fits(pod *corev1.Pod, node *corev1.Node) bool {
	if match, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); err != nil || !match || readiness(node) == corev1.ConditionUnknown {
		return false
	}
	taints := slices.Clone(node.Spec.Taints)
	if !NodeReady(node) { // The Node may not have its taint yet.
		taints = append(taints, notReady)
	}
	if node.Spec.Unschedulable { // A DaemonSet's pods tolerate a cordon.
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	for _, taint := range taints {
		tolerated := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			return t.ToleratesTaint(klog.Background(), &taint, false)
		})
		if !tolerated && taint.Effect != corev1.TaintEffectPreferNoSchedule {
			return false
		}
	}
	return true
}
