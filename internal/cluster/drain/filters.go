package drain

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Removes reports whether a drain takes the pod off its node, by the rules of `kubectl drain`.
// A mirror pod stays. So does a DaemonSet's pod, unless it has finished or its DaemonSet is gone.
func Removes(pod *corev1.Pod, daemonSetIsGone func(namespace, name string) bool) bool {
	if isMirror(pod) {
		return false
	}
	name, owned := daemonSetOf(pod)
	return !owned || finished(pod) || daemonSetIsGone(pod.Namespace, name)
}

// isMirror reports whether the pod only stands for a static pod, which the API cannot remove.
func isMirror(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

// daemonSetOf does not count a custom resource whose kind is also called DaemonSet.
func daemonSetOf(pod *corev1.Pod) (name string, owned bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "DaemonSet" || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return "", false
	}
	return owner.Name, true
}
