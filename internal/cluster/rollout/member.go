package rollout

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// An API address takes some seconds to move when the control plane that held it goes.
const maxOutage = 30 * time.Second

// errUnreachable marks an error after which the API server had been waited for in vain.
var errUnreachable = errors.New("the Kubernetes API server is unreachable")

type unreachableError struct{ error }

func (e unreachableError) Is(target error) bool { return target == errUnreachable }

func (e unreachableError) Unwrap() error { return e.error }

// member is one node of a cluster. Its methods are the steps of an operation, each safe to repeat.
type member struct {
	cluster Cluster
	// client is nil without Kubernetes access, and once the API server has been given up.
	client *kube.Client
	node   kubenode.Identity
	policy drain.Policy
	// patience is how long an outage of the API server is waited out.
	patience time.Duration
	// forced is set for a node named in PVE_FORCE_REMOVAL, and teardown when its whole cluster goes.
	forced, teardown bool
	// rolling tells that the node is to come back, and so is still in the configuration.
	rolling bool
	// stranger tells that the name was last seen on another machine's Node.
	stranger bool
	// renewsCordon tells that its cordon is not made under the Lease.
	renewsCordon bool
	// evicted are the pods that its drain found, which tell of volumes that nothing else ties to the node.
	evicted []corev1.Pod
}

func (c Cluster) member(node kubenode.Identity) *member {
	policy := c.Drain
	policy.Timeout = cmp.Or(policy.Timeout, drain.DefaultTimeout)
	return &member{
		cluster: c, client: c.Client, node: node, policy: policy,
		patience: min(maxOutage, policy.Timeout), forced: drain.RemovalForced(node.Name),
	}
}

// peek asks once, briefly, for this machine's Node.
func (m *member) peek(ctx context.Context) (*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
	defer cancel()
	found, err := m.client.CoreV1().Nodes().Get(ctx, m.node.Name, metav1.GetOptions{})
	if err != nil || !m.node.Is(found) {
		return nil, ignoreGone(err)
	}
	return found, nil
}

// probe returns an error only if the API server gives no answer now.
func (m *member) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
	defer cancel()
	if _, err := m.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1}); kube.IsUnavailable(err) {
		return err
	}
	return nil
}

func (m *member) log(ctx context.Context, step string) {
	tflog.Info(tflog.SetField(ctx, "node", m.node.Name), step)
}

// call repeats request through a short outage of the API server, and after a write that lost a race.
func (m *member) call(ctx context.Context, action string, request func(context.Context) error) error {
	var last error
	var failingSince time.Time
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		began := time.Now()
		if last = request(ctx); !kube.IsUnavailable(last) && !apierrors.IsConflict(last) {
			return true, nil
		}
		if failingSince.IsZero() {
			failingSince = began
		}
		if apierrors.IsConflict(last) { // The API server is there, so a short patience does not apply.
			return time.Since(failingSince) >= maxOutage, nil
		}
		return time.Since(failingSince) >= m.patience, nil
	})
	switch {
	case last == nil && err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case kube.IsUnavailable(last):
		return unreachableError{m.client.Explain(action, last)}
	}
	return m.client.Explain(action, last)
}

// withNode calls use on the Node as it is now, unless it is gone or has become another machine's.
func (m *member) withNode(ctx context.Context, action string, use func(context.Context, *corev1.Node) error) error {
	return m.call(ctx, action+" Node "+m.node.Name, func(ctx context.Context) error {
		found, err := m.client.CoreV1().Nodes().Get(ctx, m.node.Name, metav1.GetOptions{})
		if err != nil {
			return ignoreGone(err)
		}
		if m.stranger = !m.node.Is(found); m.stranger {
			m.warnOfStranger(ctx, found)
			return nil
		}
		return ignoreGone(use(ctx, found))
	})
}

// find returns this machine's Node, or nil when it has none.
func (m *member) find(ctx context.Context) (node *corev1.Node, err error) {
	err = m.withNode(ctx, "read", func(_ context.Context, found *corev1.Node) error {
		node = found
		return nil
	})
	return node, err
}

// ignoreGone believes only a 404 that names the object. Any web server at a mistaken address
// answers 404 too, and that must not pass for a node with nothing to drain.
func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return nil
	}
	return err
}
