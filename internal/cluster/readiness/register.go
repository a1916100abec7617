package readiness

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// WaitOwnNode waits until the machine has registered its Node, or ctx ends. It does not wait for
// Ready, which may need a CNI that is installed later.
func WaitOwnNode(ctx context.Context, client *kube.Client, node kubenode.Identity) error {
	(&kubenode.Handle{Identity: node}).Log(ctx, "Waiting for the Node to register")
	lastSeen := "the API server at " + client.Server() + " did not answer"
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		found, err := client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
		switch {
		case err == nil && node.Is(found) && found.DeletionTimestamp == nil:
			return true, nil
		case ctx.Err() != nil:
		// Some distributions put finalizers on every Node, and a rebuilt machine keeps its UUID.
		case err == nil && found.DeletionTimestamp != nil:
			lastSeen = fmt.Sprintf("the earlier Node of that name was still held by the finalizers %v", found.Finalizers)
		case err == nil:
			lastSeen = fmt.Sprintf("the Node of that name was another machine's, with system UUID %q", found.Status.NodeInfo.SystemUUID)
		case apierrors.IsNotFound(err):
			lastSeen = "the cluster had no Node of that name"
		// An API server that is just starting refuses even its administrator until its roles exist.
		case kube.IsUnavailable(err), apierrors.IsForbidden(err):
			lastSeen = fmt.Sprintf("the API server at %s was not usable (%v)", client.Server(), err)
		default:
			return false, client.Explain("read Node "+node.Name, err)
		}
		return false, nil
	})
	if ctx.Err() == nil || !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return problem.New("Node "+node.Name+" did not register",
		"When the wait ended (%w), %s. Check cloud-init and the kubelet on the VM's console. "+
			"If the kubelet registers under another name, set node_name; if it needs longer, raise timeouts.create.", err, lastSeen)
}
