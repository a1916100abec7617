package drain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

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
