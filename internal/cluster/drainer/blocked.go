package drainer

import (
	"context"
	"fmt"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
)

// timeoutError is the error of a drain that ran out of time.
func (d *Drainer) timeoutError(ctx context.Context, left []pod) error {
	var budgets []policyv1.PodDisruptionBudget
	// Without the right to list budgets, the API server's own refusals have to do.
	if list, err := d.Node.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{}); err == nil {
		budgets = list.Items
	}
	describe := func(p pod) string { return p.name() + ": " + p.whyBlocked(budgets) }
	return problem.New("Node "+d.Node.Name+" could not be drained",
		"After %s these pods are still on it:\n%s\n\nThe machine keeps running. Give the pods room on other nodes or relax their budgets, "+
			"and run again. To wait longer or to delete them regardless, %s",
		d.Policy.Timeout, drain.Bullets(left, describe), d.howToOverride(`a longer drain.timeout or drain.on_timeout = "force"`))
}

// howToOverride ends a sentence with the way to overrule the policy.
func (d *Drainer) howToOverride(setting string) string {
	if d.Returns {
		return "set " + setting + " and apply again."
	}
	return drain.HowToOverrideRemoval(d.Node.Name, setting)
}

func (p pod) whyBlocked(budgets []policyv1.PodDisruptionBudget) string {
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
