package rollout

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"terraform-provider-pve/internal/etcd"
	"terraform-provider-pve/internal/poll"
	"terraform-provider-pve/internal/problem"
)

// WaitJoined waits until a new control plane has its Node and its vote in etcd. It needs a Client.
func (c Cluster) WaitJoined(ctx context.Context, node Node) error {
	if err := WaitRegistered(ctx, c.Client, node); err != nil {
		return err
	}
	why := "etcd had not been asked"
	err := poll.Until(ctx, func(ctx context.Context) (bool, error) {
		now, err := c.whyNoVote(ctx, node)
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		why = now
		return why == "", err
	})
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return problem.New(node.Name+" did not join etcd",
		"When the wait ended (%w), its Node was registered, but %s. Check cloud-init on the VM's console; if it needs longer, raise timeouts.create.", err, why)
}

// Joined asks once what WaitJoined waits for.
func (c Cluster) Joined(ctx context.Context, node Node) bool {
	if !c.HasNode(ctx, node) {
		return false
	}
	why, err := c.whyNoVote(ctx, node)
	return why == "" && err == nil
}

// HasNode tells whether the API server answers now, and has this machine's Node.
func (c Cluster) HasNode(ctx context.Context, node Node) bool {
	if c.Client == nil {
		return false
	}
	found, _ := c.member(node).peek(ctx)
	return found != nil
}

// whyNoVote does without an etcd that cannot be reached from here, as behind a firewall.
func (c Cluster) whyNoVote(ctx context.Context, node Node) (string, error) {
	if c.Etcd.External {
		return "", nil
	}
	why, err := c.member(node).whyNoMember(ctx)
	switch {
	case errors.Is(err, errUnreachable):
		return "the API server did not answer", nil
	case errors.Is(err, etcd.ErrUnreachable) && ctx.Err() == nil:
		problem.Warn(ctx, problem.At("etcd", "etcd could not be asked about "+node.Name,
			"Its Node is taken as proof that it has joined. A control plane cannot be rebuilt or removed until etcd can be reached: %w", err))
		return "", nil
	}
	return why, err
}

// Glance returns the Nodes, and whether the API server gave them at once.
func (c Cluster) Glance(ctx context.Context) (nodes []corev1.Node, answered bool) {
	if c.Client == nil {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	list, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, false
	}
	return list.Items, true
}

// ServerVersion is empty unless the API server tells it at once.
func (c Cluster) ServerVersion(ctx context.Context) string {
	if c.Client == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var info version.Info
	body, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil || json.Unmarshal(body, &info) != nil {
		return ""
	}
	return info.GitVersion
}

// IsReady tells whether what a Node's kubelet reports is current.
func IsReady(node *corev1.Node) bool { return readiness(node) == corev1.ConditionTrue }
