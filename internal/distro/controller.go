package distro

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// NodeController is the part of a distribution that manages etcd's members through annotations on their
// Nodes, and that keeps a password for each node's name. It is recognised by the Nodes, so it also serves
// clusters whose first-boot data was made elsewhere.
type NodeController struct {
	// Title names the distribution in messages.
	Title string
	// VersionMark is part of the version of the distribution's kubelets.
	VersionMark string
	// MemberAnnotation holds the name of the Node's etcd member, and RemovedAnnotation that of the last one removed.
	MemberAnnotation, RemovedAnnotation string
	// RemoveAnnotation, set to true, asks for the member's removal.
	RemoveAnnotation string
	// PasswordSuffix follows a node's name in the name of the Secret in kube-system that holds its password.
	PasswordSuffix string
}

// Manages reports whether the Node, which may be nil, belongs to this controller's distribution.
func (c NodeController) Manages(node *corev1.Node) bool {
	return node != nil && (strings.Contains(node.Status.NodeInfo.KubeletVersion, c.VersionMark) ||
		node.Annotations[c.MemberAnnotation] != "" || node.Annotations[c.RemovedAnnotation] != "")
}

// IsEtcdMember is false for a control plane on an outside datastore, and for one that has left etcd.
func (c NodeController) IsEtcdMember(node *corev1.Node) bool {
	if node == nil {
		return false
	}
	name := node.Annotations[c.MemberAnnotation]
	return name != "" && name != node.Annotations[c.RemovedAnnotation]
}
