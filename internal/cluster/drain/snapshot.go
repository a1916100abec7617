// Package drain has a drain's policy, and works out from a Snapshot what it costs to take nodes
// away. It sends no request: package drainer does.
//
//   - policy.go: the pods that a drain removes, what it may do to those in its way, and the disruption budgets that would block it.
//   - capacity.go: the pods that would find no room elsewhere.
//   - volumes.go: the local volumes on a node, and those that go with its disks.
package drain

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/lists"
)

// Snapshot is a cluster at one moment.
type Snapshot struct {
	Nodes   []corev1.Node
	Pods    []corev1.Pod
	Budgets []policyv1.PodDisruptionBudget
	Volumes []corev1.PersistentVolume
	Claims  []corev1.PersistentVolumeClaim
}

func (s Snapshot) node(name string) *corev1.Node {
	if i := slices.IndexFunc(s.Nodes, func(n corev1.Node) bool { return n.Name == name }); i >= 0 {
		return &s.Nodes[i]
	}
	return nil
}

func key(meta metav1.ObjectMeta) string { return meta.Namespace + "/" + meta.Name }

const maxListed = 20

// Bullets lists the first items, and counts the rest.
func Bullets[T any](items []T, describe func(T) string) string {
	lines := lists.Map(items[:min(len(items), maxListed)], func(item T) string { return "  - " + describe(item) })
	if len(items) > maxListed {
		lines = append(lines, fmt.Sprintf("  - and %d more", len(items)-maxListed))
	}
	return strings.Join(lines, "\n")
}
