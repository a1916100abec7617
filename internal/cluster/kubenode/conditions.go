package kubenode

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReadyCondition has the status Unknown when the kubelet has stopped reporting, or never did.
func ReadyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{Status: corev1.ConditionUnknown}
}

func IsReady(node *corev1.Node) bool { return ReadyCondition(node).Status == corev1.ConditionTrue }

// IsUp reports whether a Node is Ready, or would be with a CNI. Its API server and etcd need none.
func IsUp(node *corev1.Node) bool {
	ready := ReadyCondition(node)
	// The kubelet puts several causes in brackets, so this matches only when the CNI is the one cause.
	lacksOnlyCNI := ready.Status == corev1.ConditionFalse && strings.HasPrefix(ready.Message, "container runtime network not ready")
	return IsReady(node) || lacksOnlyCNI
}

// KubeletReports reports whether the Node's kubelet is in touch with the API server, Ready or not.
func KubeletReports(node *corev1.Node) bool {
	return node != nil && ReadyCondition(node).Status != corev1.ConditionUnknown
}

// IsControlPlane goes by the role labels, which every distribution sets.
func IsControlPlane(node *corev1.Node) bool {
	return metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/control-plane") || metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/etcd")
}
