package kubenode

import (
	"slices"
	"strings"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Identity names a Kubernetes Node and says which machine it must belong to. Names are reused, so a
// name alone proves nothing.
type Identity struct {
	Name string
	// UUID is the machine's SMBIOS UUID, which its kubelet reports as the system UUID.
	UUID string
	// ProviderID decides only when a UUID is missing, since a successor may reuse the VM's id.
	ProviderID string
	// UID is the Node object's own, for a machine of which nothing else is known.
	UID string
	// Addresses help to find its etcd member when that has another name.
	Addresses []string
}

// Is reports whether found is the Node of this machine.
func (n Identity) Is(found *corev1.Node) bool {
	reported := found.Status.NodeInfo.SystemUUID
	switch {
	case n.UUID != "" && reported != "":
		return SameUUID(n.UUID, reported)
	case n.UUID != "" && SameUUID(n.UUID, strings.TrimPrefix(found.Spec.ProviderID, "proxmox://")):
		return true // Cluster API's form of a provider id
	case n.ProviderID != "" && found.Spec.ProviderID != "":
		return n.ProviderID == found.Spec.ProviderID
	}
	return n.UID != "" && n.UID == string(found.UID)
}

// SameUUID also accepts the other byte order: SMBIOS 2.6 made the first three fields
// little-endian, and firmware and guests do not all agree on which version they follow.
func SameUUID(a, b string) bool {
	first, errFirst := uuid.Parse(strings.TrimSpace(a))
	second, errSecond := uuid.Parse(strings.TrimSpace(b))
	if errFirst != nil || errSecond != nil {
		return strings.EqualFold(a, b)
	}
	swapped := second
	slices.Reverse(swapped[0:4])
	slices.Reverse(swapped[4:6])
	slices.Reverse(swapped[6:8])
	return first == second || first == swapped
}

// ReadyStatus is Unknown when the kubelet has stopped reporting, or never did.
func ReadyStatus(node *corev1.Node) corev1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status
		}
	}
	return corev1.ConditionUnknown
}

// IsControlPlane goes by the labels that the distributions set.
func IsControlPlane(node *corev1.Node) bool {
	return metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/control-plane") || metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/etcd")
}

// IsUp tells whether a Node is Ready, or would be with a CNI. Its API server and etcd need none.
func IsUp(node *corev1.Node) bool {
	return IsReady(node) || slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		// The kubelet puts several causes in brackets, so this matches only the one alone.
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionFalse && strings.HasPrefix(c.Message, "container runtime network not ready")
	})
}

// IsReady tells whether a Node can run pods.
func IsReady(node *corev1.Node) bool { return ReadyStatus(node) == corev1.ConditionTrue }

// IsAmong tells whether one of the Nodes is this machine's, under any name.
func (n Identity) IsAmong(nodes []corev1.Node) bool {
	return slices.ContainsFunc(nodes, func(found corev1.Node) bool { return n.Is(&found) })
}

// NameIn returns the name under which the machine's volumes are found, or "" if that is another machine's Node.
func (n Identity) NameIn(nodes []corev1.Node) (name string, registered bool) {
	name = n.Name
	for i := range nodes {
		switch found := &nodes[i]; {
		case n.Is(found) && (found.Name == n.Name || n.UUID != "" && SameUUID(n.UUID, found.Status.NodeInfo.SystemUUID)):
			return found.Name, true
		case found.Name == n.Name:
			name = ""
		}
	}
	return name, false
}
