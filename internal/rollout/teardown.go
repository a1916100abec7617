package rollout

import (
	"context"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/kube"
)

// teardownAnnotation carries a teardown to other runs and provider aliases. It goes with its Node,
// so a later machine of that name does not inherit it.
const teardownAnnotation = "terraform-provider-pve/teardown"

// SetTeardown declares or ends, for the rest of this run, the teardown of some nodes.
func (all *Gates) SetTeardown(nodes []string, on bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.tornDown == nil {
		all.tornDown = map[string]bool{}
	}
	for _, name := range nodes {
		all.tornDown[name] = on
	}
}

func (all *Gates) tearsDown(node string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.tornDown[node]
}

// DeclareTeardown notes on the named Nodes, or on all if none is named, that their cluster is going.
func DeclareTeardown(ctx context.Context, client *kube.Client, cluster string, nodes []string) error {
	return annotateNodes(ctx, client, strconv.Quote(cluster), func(node metav1.ObjectMeta) bool {
		return len(nodes) == 0 || slices.Contains(nodes, node.Name)
	})
}

// EndTeardown takes those notes back.
func EndTeardown(ctx context.Context, client *kube.Client, cluster string, nodes []string) error {
	return annotateNodes(ctx, client, "null", func(node metav1.ObjectMeta) bool {
		declared, ok := node.Annotations[teardownAnnotation]
		return ok && (declared == cluster || slices.Contains(nodes, node.Name))
	})
}

func annotateNodes(ctx context.Context, client *kube.Client, value string, chosen func(metav1.ObjectMeta) bool) error {
	nodes, err := listNodes(ctx, client)
	if err != nil {
		return client.Explain("list the Nodes", err)
	}
	var group errgroup.Group
	group.SetLimit(8)
	for _, node := range nodes {
		if chosen(node.ObjectMeta) {
			group.Go(func() error {
				return client.Explain("annotate Node "+node.Name, ignoreGone(annotate(ctx, client, node.Name, teardownAnnotation, value)))
			})
		}
	}
	return group.Wait()
}
