package rollout

import (
	"slices"
	"strings"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
)

// Node names a Kubernetes Node and says which machine it must belong to. Names are reused, so a
// name alone proves nothing.
type Node struct {
	Name string
	// UUID is the machine's SMBIOS UUID, which its kubelet reports as the system UUID.
	UUID string
	// ProviderID decides only when a UUID is missing, since a successor may reuse the VM's id.
	ProviderID string
	// UID is the Node object's own, for a machine of which nothing else is known.
	UID string
}

// Is reports whether found is the Node of this machine.
func (n Node) Is(found *corev1.Node) bool {
	reported := found.Status.NodeInfo.SystemUUID
	switch {
	case n.UUID != "" && reported != "":
		return sameUUID(n.UUID, reported)
	case n.UUID != "" && sameUUID(n.UUID, strings.TrimPrefix(found.Spec.ProviderID, "proxmox://")):
		return true // Cluster API's form of a provider id
	case n.ProviderID != "" && found.Spec.ProviderID != "":
		return n.ProviderID == found.Spec.ProviderID
	}
	return n.UID != "" && n.UID == string(found.UID)
}

// sameUUID also accepts the other byte order: SMBIOS 2.6 made the first three fields
// little-endian, and firmware and guests do not all agree on which version they follow.
func sameUUID(a, b string) bool {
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

// readiness is Unknown when the kubelet has stopped reporting, or never did.
func readiness(node *corev1.Node) corev1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status
		}
	}
	return corev1.ConditionUnknown
}

func isControlPlane(node *corev1.Node) bool {
	_, labelled := node.Labels["node-role.kubernetes.io/control-plane"]
	return labelled
}
