package drain

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Moves tells that a drain evicts the pod, and that its controller makes another.
func Moves(pod *corev1.Pod) bool { return evicted(pod) && metav1.GetControllerOfNoCopy(pod) != nil }

// Fits returns whether a node's labels and taints admit the pod.
func Fits(pod *corev1.Pod) func(*corev1.Node) bool {
	return movablePod{Pod: pod, affinity: nodeaffinity.GetRequiredNodeAffinity(pod)}.accepts
}
