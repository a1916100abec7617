package kubenode

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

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
