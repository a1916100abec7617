package rollout

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// DisconnectIfOtherCluster takes the result of a check of the cluster. A removal that owes no drain goes on
// after ErrForeign, with no way to that cluster or its etcd. Any other gets the error back.
func (c Cluster) DisconnectIfOtherCluster(ctx context.Context, checked error, removal Removal) (Cluster, error) {
	waived := removal.Teardown || c.Queue.gates.tearsDown(removal.Node.Name) || drain.RemovalForced(removal.Node.Name)
	if !errors.Is(checked, kubenode.ErrOtherCluster) || !waived {
		return c, checked
	}
	problem.Warn(ctx, problem.New("Node "+removal.Node.Name+" was not retired",
		"The kubeconfig reaches another cluster, at %s, which was left alone. If its own cluster lives on, delete the Node there, and a control plane's etcd member.", c.Client.Server()))
	c.Client, c.Etcd = nil, etcd.Access{External: true}
	return c, nil
}

// checkOwn makes the check that an outage had put off. Its error may be the API server's.
func (m *member) checkOwn(ctx context.Context) error {
	if m.cluster.PendingClusterCheck == nil || m.client == nil {
		return nil
	}
	nodes, err := listNodes(ctx, m.client)
	if err == nil {
		err = m.cluster.PendingClusterCheck(ctx, nodes)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	m.cluster.PendingClusterCheck = nil
	return nil
}

// Nodes lists them through a short outage of the API server. Credentials that may not get none.
func Nodes(ctx context.Context, client *kube.Client) (nodes []corev1.Node, err error) {
	err = Cluster{Client: client}.member(kubenode.Identity{}).call(ctx, "list the Nodes", func(ctx context.Context) (err error) {
		if nodes, err = listNodes(ctx, client); apierrors.IsForbidden(err) {
			return nil
		}
		return err
	})
	return nodes, err
}
