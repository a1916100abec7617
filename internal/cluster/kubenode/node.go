// Package kubenode reads and writes the Kubernetes Node of one machine, and never another machine's.
//
//   - node.go: what Nodes show without a request: whose each is, whether they are our cluster's, and whether they are Ready.
//   - requests.go: requests about one Node, its deletion included, repeated through a short outage of the API server,
//     and single, brief questions about the whole cluster.
package kubenode

import (
	"errors"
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
func (id Identity) Is(found *corev1.Node) bool {
	switch {
	case id.UUID != "" && found.Status.NodeInfo.SystemUUID != "":
		return id.HasUUIDOf(found)
	case id.UUID != "" && sameUUID(id.UUID, strings.TrimPrefix(found.Spec.ProviderID, "proxmox://")):
		return true // Cluster API's form of a provider id
	case id.ProviderID != "" && found.Spec.ProviderID != "":
		return id.ProviderID == found.Spec.ProviderID
	}
	return id.UID != "" && id.UID == string(found.UID)
}

// HasUUIDOf reports whether the Node's kubelet gives this machine's UUID as its system UUID.
func (id Identity) HasUUIDOf(found *corev1.Node) bool {
	return id.UUID != "" && sameUUID(id.UUID, found.Status.NodeInfo.SystemUUID)
}

// IsAmong reports whether one of the Nodes is this machine's, under any name.
func (id Identity) IsAmong(nodes []corev1.Node) bool {
	return slices.ContainsFunc(nodes, func(found corev1.Node) bool { return id.Is(&found) })
}

// NameIn returns the name of the machine's Node. Without one it returns the configured name, or ""
// if another machine's Node has that name.
func (id Identity) NameIn(nodes []corev1.Node) (name string, registered bool) {
	name = id.Name
	for i := range nodes {
		switch found := &nodes[i]; {
		case id.Is(found) && (found.Name == id.Name || id.HasUUIDOf(found)):
			return found.Name, true
		case found.Name == id.Name:
			name = ""
		}
	}
	return name, false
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

// ErrOtherCluster marks the error of a kubeconfig that reaches another cluster.
var ErrOtherCluster = errors.New("the kubeconfig is another cluster's")

// KnownMachine is one of our VMs, as evidence of which cluster is ours.
type KnownMachine struct {
	Identity
	// InService is true if it runs, and is neither being created nor being rolled.
	InService bool
	// Registered is true if it is known to have had a Node.
	Registered bool
}

// IsOwnCluster reports whether one of the Nodes belongs to one of our machines, which proves the cluster ours.
func IsOwnCluster(nodes []corev1.Node, ours []KnownMachine) bool {
	return slices.ContainsFunc(ours, func(m KnownMachine) bool { return m.IsAmong(nodes) })
}

// IsOtherCluster reports whether the Nodes prove a cluster not to be ours: none is ours, although a machine
// in service has registered somewhere, or another machine has its name there. A cluster that our machines
// have yet to join is neither ours nor another.
func IsOtherCluster(nodes []corev1.Node, ours []KnownMachine) bool {
	return !IsOwnCluster(nodes, ours) && slices.ContainsFunc(ours, func(m KnownMachine) bool {
		hasItsName := func(found corev1.Node) bool { return found.Name == m.Name && found.Status.NodeInfo.SystemUUID != "" }
		return m.InService && (m.Registered || slices.ContainsFunc(nodes, hasItsName))
	})
}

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
