package drainer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
)

const concurrentRemovals = 8

// removeFunc asks once for a pod to go. Both kinds name the pod's UID, since a
// StatefulSet's pod may already be back under the same name on another node.
type removeFunc func(context.Context, pod) error

func (d *Drainer) evictPod(ctx context.Context, p pod) error {
	return d.Node.Client.PolicyV1().Evictions(p.Namespace).Evict(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(p.UID)),
	})
}

func (d *Drainer) deletePod(ctx context.Context, p pod) error {
	return d.Node.Client.CoreV1().Pods(p.Namespace).Delete(ctx, p.Name, *metav1.NewPreconditionDeleteOptions(string(p.UID)))
}

// removePods keeps asking until the pods are gone, and returns those that are left at the deadline.
// A round that has begun is finished, so the result always rests on the API server's answers.
func (d *Drainer) removePods(ctx context.Context, pods []pod, remove removeFunc, deadline time.Time) ([]pod, error) {
	err := wait.Until(ctx, func(ctx context.Context) (done bool, err error) {
		if pods, err = d.requestRemoval(ctx, pods, remove); err != nil {
			return false, err
		}
		if pods, err = d.podsToWaitFor(ctx, pods); err != nil {
			return false, err
		}
		return len(pods) == 0 || time.Now().After(deadline), nil
	})
	return pods, err
}

// requestRemoval asks once for each pod that is not on its way out, and notes the refusals.
func (d *Drainer) requestRemoval(ctx context.Context, pods []pod, remove removeFunc) ([]pod, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentRemovals)
	for i, p := range pods {
		if p.terminating() {
			continue
		}
		group.Go(func() error {
			return d.Node.Retry(ctx, "remove pod "+p.name(), func(ctx context.Context) error {
				err := kubenode.IgnoreNotFound(remove(ctx, p))
				if !isTemporaryRefusal(err) {
					return err
				}
				pods[i].refusal = err.Error()
				return nil
			})
		})
	}
	return pods, group.Wait()
}

// isTemporaryRefusal recognises refusals that are about the pod and may end: a spent budget (429), two
// budgets on one pod or a failing webhook (500), a namespace being deleted, a replaced pod.
func isTemporaryRefusal(err error) bool {
	if _, answered := errors.AsType[*apierrors.StatusError](err); !answered {
		return false
	}
	return apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err) || apierrors.IsConflict(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
}

// podsToWaitFor returns the pods that are still worth waiting for.
func (d *Drainer) podsToWaitFor(ctx context.Context, pods []pod) ([]pod, error) {
	pods, err := d.stillOnNode(ctx, pods)
	if len(pods) == 0 || err != nil {
		return nil, err
	}
	node, err := d.Node.Get(ctx)
	if node == nil || err != nil {
		return nil, err
	}
	// Only the kubelet can confirm that a pod has stopped. A silent one never will, and one that is not Ready
	// gets until the end of the pod's grace period.
	ready := kubenode.ReadyCondition(node).Status
	return slices.DeleteFunc(pods, func(p pod) bool {
		return p.terminating() && (ready == corev1.ConditionUnknown || ready == corev1.ConditionFalse && time.Now().After(p.DeletionTimestamp.Time))
	}), nil
}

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
