package kubesim

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A k3s server shows its etcd member in annotations of its Node, and is asked to leave through one.
const (
	k3sMember  = "etcd.k3s.cattle.io/node-name"
	k3sRemove  = "etcd.k3s.cattle.io/remove"
	k3sRemoved = "etcd.k3s.cattle.io/removed-node-name"
)

func joinK3sEtcd(node *corev1.Node, installID string) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, k3sMember, node.Name+"-"+installID[:min(8, len(installID))])
}

func leaveK3sEtcdIfAsked(node *corev1.Node) {
	if member := node.Annotations[k3sMember]; member != "" && node.Annotations[k3sRemove] == "true" {
		node.Annotations[k3sRemoved] = member
		delete(node.Annotations, k3sMember)
	}
}
