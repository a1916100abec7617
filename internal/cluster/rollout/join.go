package rollout

import (
	"context"
	"errors"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/readiness"
)

// WaitJoined waits until a new control plane has its Node and its vote in etcd. It needs a Client.
func (c Cluster) WaitJoined(ctx context.Context, node kubenode.Identity) error {
	if err := readiness.WaitOwnNode(ctx, c.Client, node); err != nil {
		return err
	}
	why := "etcd had not been asked"
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		now, err := c.whyNotInEtcd(ctx, node)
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
func (c Cluster) Joined(ctx context.Context, node kubenode.Identity) bool {
	if !c.HasNode(ctx, node) {
		return false
	}
	why, err := c.whyNotInEtcd(ctx, node)
	return why == "" && err == nil
}

// whyNotInEtcd does without an etcd that cannot be reached from here, as behind a firewall.
func (c Cluster) whyNotInEtcd(ctx context.Context, node kubenode.Identity) (string, error) {
	if c.Etcd.External {
		return "", nil
	}
	why, err := c.etcdFinder(c.handle(node)).WhyNotJoined(ctx)
	switch {
	case errors.Is(err, kubenode.ErrUnreachable):
		return "the API server did not answer", nil
	case errors.Is(err, etcd.ErrUnreachable) && ctx.Err() == nil:
		problem.Warn(ctx, problem.At("etcd", "etcd could not be asked about "+node.Name,
			"Its Node is taken as proof that it has joined. A control plane cannot be rebuilt or removed until etcd can be reached: %w", err))
		return "", nil
	}
	return why, err
}
