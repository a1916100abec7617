package drain

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// DefaultTimeout is how long a drain may take when the policy does not say.
const DefaultTimeout = 10 * time.Minute

// Policy says what a drain may do to the pods in its way.
type Policy struct {
	Timeout time.Duration
	// Force deletes, past their budgets, the pods that are left at the timeout.
	Force               bool
	DeleteEmptyDirData  bool
	DeleteUnmanagedPods bool
	DeleteLocalVolumes  bool
}

// ForceRemovalVariable lists nodes to retire whatever stands in the way, but for etcd's quorum. It
// is a variable because a node that has left the configuration has no attribute left to edit.
const ForceRemovalVariable = "PVE_FORCE_REMOVAL"

// RemovalForced reports whether the variable lists a node.
func RemovalForced(name string) bool {
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	return slices.Contains(strings.FieldsFunc(os.Getenv(ForceRemovalVariable), isSeparator), name)
}

// HowToOverrideRemoval ends a sentence with the two ways to overrule the policy of a node that is being removed.
func HowToOverrideRemoval(node, setting string) string {
	return fmt.Sprintf("keep the node in the configuration, apply %s, and remove it after that: a removal uses the settings last applied. "+
		"Or run again with %s=%s.", setting, ForceRemovalVariable, node)
}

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

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// needsEviction reports whether a drain has to evict the pod. A DaemonSet's pods and mirror pods stay.
func needsEviction(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	stays := owner != nil && owner.Kind == "DaemonSet" || isMirror(pod)
	return !stays && !finished(pod) && pod.DeletionTimestamp == nil
}

// BlockingBudget is a budget that allows no eviction of some pods.
type BlockingBudget struct {
	Budget, Why string
	// Nodes are where those pods run.
	Nodes []string
}

// Covers reports whether a budget counts a pod.
func Covers(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	if budget.Namespace != pod.Namespace {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(pod.Labels))
}

// BlockingBudgets returns the budgets for which the API server would now refuse an eviction.
func (s Snapshot) BlockingBudgets() (blocking []BlockingBudget) {
	note := func(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod, why string) {
		i := slices.IndexFunc(blocking, func(b BlockingBudget) bool { return b.Budget == key(budget.ObjectMeta) })
		if i < 0 {
			i, blocking = len(blocking), append(blocking, BlockingBudget{Budget: key(budget.ObjectMeta), Why: why})
		}
		if at, found := slices.BinarySearch(blocking[i].Nodes, pod.Spec.NodeName); !found {
			blocking[i].Nodes = slices.Insert(blocking[i].Nodes, at, pod.Spec.NodeName)
		}
	}
	for i := range s.Pods {
		pod := &s.Pods[i]
		if !needsEviction(pod) || pod.Status.Phase == corev1.PodPending {
			continue
		}
		var covering []*policyv1.PodDisruptionBudget
		for j := range s.Budgets {
			if Covers(&s.Budgets[j], pod) {
				covering = append(covering, &s.Budgets[j])
			}
		}
		for _, budget := range covering {
			if len(covering) > 1 {
				note(budget, pod, "It shares pod "+key(pod.ObjectMeta)+" with another budget, and Kubernetes evicts no pod that has several")
			} else if refusesEviction(budget, pod) {
				note(budget, pod, fmt.Sprintf("It has %d healthy pods and needs %d", budget.Status.CurrentHealthy, budget.Status.DesiredHealthy))
			}
		}
	}
	return blocking
}

// refusesEviction follows the eviction API, which lets a pod that is not Ready go where that costs no health.
func refusesEviction(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	status, policy := budget.Status, budget.Spec.UnhealthyPodEvictionPolicy
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	lenient := policy != nil && *policy == policyv1.AlwaysAllow || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
	return status.DisruptionsAllowed <= 0 && (ready || !lenient)
}
