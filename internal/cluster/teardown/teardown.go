// Package teardown declares that a whole cluster is being destroyed, so that its nodes go without
// regard to disruption budgets, local volumes or etcd's quorum. An annotation on the Nodes carries that to
// other runs and provider aliases. It goes with its Node, so a later machine of that name does not inherit it.
package teardown

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
)

const annotation = "terraform-provider-pve/teardown"

// CancelCommand does by hand what Cancel does.
const CancelCommand = "kubectl annotate nodes --all " + annotation + "-"

// IsAnnotated reports whether a teardown has been declared on the Node, which may be nil.
func IsAnnotated(node *corev1.Node) bool {
	return node != nil && metav1.HasAnnotation(node.ObjectMeta, annotation)
}

// Annotate declares the teardown on the named Nodes, or on all if none is named. It only logs a
// failure, since an API server that is gone must not stop a destroy.
func Annotate(ctx context.Context, client *kube.Client, cluster string, nodes []string) {
	chosen := func(node metav1.ObjectMeta) bool { return len(nodes) == 0 || slices.Contains(nodes, node.Name) }
	err := annotateNodes(ctx, client, strconv.Quote(cluster), chosen)
	if errors.As(err, new(*apierrors.StatusError)) { // No later run comes back to this, so a server that answered gets a second try.
		err = annotateNodes(ctx, client, strconv.Quote(cluster), chosen)
	}
	if err != nil {
		tflog.Info(tflog.SetField(ctx, "reason", err.Error()), "The teardown could not be noted on the Nodes")
	}
}

// Cancel removes the annotation from the named Nodes, and from all on which it names the cluster.
func Cancel(ctx context.Context, client *kube.Client, cluster string, nodes []string) error {
	return annotateNodes(ctx, client, "null", func(node metav1.ObjectMeta) bool {
		declared, ok := node.Annotations[annotation]
		return ok && (declared == cluster || slices.Contains(nodes, node.Name))
	})
}

func annotateNodes(ctx context.Context, client *kube.Client, value string, chosen func(metav1.ObjectMeta) bool) error {
	nodes, err := kubenode.TryList(ctx, client)
	if err != nil {
		return client.Explain("list the Nodes", err)
	}
	var group errgroup.Group
	group.SetLimit(8)
	for _, node := range nodes {
		if chosen(node.ObjectMeta) {
			group.Go(func() error {
				err := kubenode.Annotate(ctx, client, node.Name, annotation, value)
				return client.Explain("annotate Node "+node.Name, kubenode.IgnoreNotFound(err))
			})
		}
	}
	return group.Wait()
}

// declaring is held for reading while a teardown is being declared in this process.
var declaring sync.RWMutex

// BeginDeclaring makes removals wait until done, so that they find the teardown that is on its way.
func BeginDeclaring() (done func()) {
	declaring.RLock()
	return declaring.RUnlock
}

// AwaitDeclaring returns once no teardown is being declared.
func AwaitDeclaring() {
	declaring.Lock()
	defer declaring.Unlock()
}
