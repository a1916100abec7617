package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/kubenode"
)

const concurrentRemovals = 8

// removal asks once for a pod to go. Both kinds name the pod's UID, which kubectl's do not: a
// StatefulSet's pod may already be back under the same name on another node.
type removal func(context.Context, pod) error

func (m *member) evictPod(ctx context.Context, p pod) error {
	return m.client.PolicyV1().Evictions(p.Namespace).Evict(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(p.UID)),
	})
}

func (m *member) deletePod(ctx context.Context, p pod) error {
	return m.client.CoreV1().Pods(p.Namespace).Delete(ctx, p.Name, *metav1.NewPreconditionDeleteOptions(string(p.UID)))
}

// removePods keeps asking until the pods are gone, and returns those that are left at the deadline.
// A round that has begun is finished, so the result always rests on the API server's answers.
func (m *member) removePods(ctx context.Context, pods []pod, remove removal, deadline time.Time) ([]pod, error) {
	err := wait.Until(ctx, func(ctx context.Context) (done bool, err error) {
		if pods, err = m.requestRemoval(ctx, pods, remove); err != nil {
			return false, err
		}
		if pods, err = m.awaited(ctx, pods); err != nil {
			return false, err
		}
		return len(pods) == 0 || time.Now().After(deadline), nil
	})
	return pods, err
}

// requestRemoval asks once for each pod that is not on its way out, and notes the refusals.
func (m *member) requestRemoval(ctx context.Context, pods []pod, remove removal) ([]pod, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentRemovals)
	for i, p := range pods {
		if p.terminating() {
			continue
		}
		group.Go(func() error {
			return m.call(ctx, "remove pod "+p.name(), func(ctx context.Context) error {
				err := ignoreGone(remove(ctx, p))
				if !mayRelent(err) {
					return err
				}
				pods[i].refusal = err.Error()
				return nil
			})
		})
	}
	return pods, group.Wait()
}

// mayRelent recognises refusals that are about the pod and may end: a spent budget (429), two
// budgets on one pod or a failing webhook (500), a namespace being deleted, a replaced pod.
func mayRelent(err error) bool {
	if _, answered := errors.AsType[*apierrors.StatusError](err); !answered {
		return false
	}
	return apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err) || apierrors.IsConflict(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
}

// awaited returns the pods that are still worth waiting for.
func (m *member) awaited(ctx context.Context, pods []pod) ([]pod, error) {
	pods, err := m.stillThere(ctx, pods)
	if len(pods) == 0 || err != nil {
		return nil, err
	}
	node, err := m.find(ctx)
	if node == nil || err != nil {
		return nil, err
	}
	// Only the kubelet can confirm that a pod has stopped. A silent one never will, and a sick one
	// gets until the end of the pod's grace period.
	ready := kubenode.ReadyStatus(node)
	return slices.DeleteFunc(pods, func(p pod) bool {
		return p.terminating() && (ready == corev1.ConditionUnknown || (ready == corev1.ConditionFalse && time.Now().After(p.DeletionTimestamp.Time)))
	}), nil
}
