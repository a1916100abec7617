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

func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (k *Kubelets) syncPods(ctx context.Context, kubelets map[string]kubelet, pods []corev1.Pod) error {
	var errs []error
	for i := range pods {
		pod := &pods[i]
		kubelet, played := kubelets[pod.Spec.NodeName]
		if !played {
			continue
		}
		if err := k.syncPod(ctx, pod, kubelet); err != nil && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (k *Kubelets) syncPod(ctx context.Context, pod *corev1.Pod, kubelet kubelet) error {
	pods := k.client.CoreV1().Pods(pod.Namespace)
	if kubelet.running && pod.DeletionTimestamp != nil {
		if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
			return nil // Only a finalizer holds it.
		}
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	}
	runs := kubelet.running && (kubelet.hasCNI || pod.Spec.HostNetwork)
	if finished(pod) || PodReady(pod) == runs {
		return nil
	}
	setReady(pod, runs)
	_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func setReady(pod *corev1.Pod, ready bool) {
	now, status := metav1.Now(), corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
		pod.Status.Phase, pod.Status.StartTime, pod.Status.ContainerStatuses = corev1.PodRunning, &now, nil
		for _, container := range pod.Spec.Containers {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
				Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
				State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
			})
		}
	}
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: now})
	}
}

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
