package rollout

import (
	"context"
	"fmt"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
)

// blocked is the error of a drain that ran out of time.
func (m *member) blocked(ctx context.Context, left []pod) error {
	var budgets []policyv1.PodDisruptionBudget
	// Without the right to list budgets, the API server's own refusals have to do.
	if list, err := m.client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{}); err == nil {
		budgets = list.Items
	}
	describe := func(p pod) string { return p.name() + ": " + p.obstacle(budgets) }
	return problem.New("Node "+m.node.Name+" could not be drained",
		"After %s these pods are still on it:\n%s\n\nThe machine keeps running. Give the pods room on other nodes or relax their budgets, "+
			"and run again. To wait longer or to delete them regardless, %s",
		m.policy.Timeout, drain.Bullets(left, describe), m.override(`a longer drain.timeout or drain.on_timeout = "force"`))
}

// override ends a sentence with the two ways to overrule the policy.
func (m *member) override(setting string) string {
	if m.rolling {
		return "set " + setting + " and apply again."
	}
	return fmt.Sprintf("keep the node in the configuration, apply %s, and remove it after that: a removal uses the settings last applied. "+
		"Or run again with %s=%s.",
		setting, drain.ForceRemovalVariable, m.node.Name)
}

func (p pod) obstacle(budgets []policyv1.PodDisruptionBudget) string {
	if p.terminating() {
		if len(p.Finalizers) > 0 {
			return "evicted, but held by the finalizers " + strings.Join(p.Finalizers, ", ")
		}
		return "evicted, but it has not stopped yet"
	}
	var covering []string
	for _, budget := range budgets {
		if drain.Covers(&budget, p.Pod) {
			covering = append(covering, fmt.Sprintf("%s/%s (%d healthy, needs %d)",
				budget.Namespace, budget.Name, budget.Status.CurrentHealthy, budget.Status.DesiredHealthy))
		}
	}
	switch len(covering) {
	case 0:
		return p.refusal
	case 1:
		return "held by PodDisruptionBudget " + covering[0]
	}
	return "Kubernetes evicts no pod that has several PodDisruptionBudgets: " + strings.Join(covering, ", ")
}
