package rollout

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/client/kube"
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

// NoteTeardown is DeclareTeardown for a destroy, which an API server that is gone must not stop.
func NoteTeardown(ctx context.Context, client *kube.Client, cluster string, nodes []string) {
	err := DeclareTeardown(ctx, client, cluster, nodes)
	if errors.As(err, new(*apierrors.StatusError)) { // No later run comes back to this, so a server that answered gets a second try.
		err = DeclareTeardown(ctx, client, cluster, nodes)
	}
	if err != nil {
		tflog.Info(ctx, "The teardown could not be noted on the Nodes", map[string]any{"reason": err.Error()})
	}
}

// EndTeardownCommand does by hand what EndTeardown does.
const EndTeardownCommand = "kubectl annotate nodes --all " + teardownAnnotation + "-"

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

// declaring is held while a teardown is being declared in this process.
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

const teardownLookEach = 2 * time.Second

// Retire is Retire, begun again as a teardown if one is declared meanwhile. Terraform
// does not order pve_k8s_teardown before the nodes: if it did, -target of a node would destroy it too.
func (c Cluster) Retire(ctx context.Context, removal Removal) error {
	m := c.member(removal.Node)
	declared := func(ctx context.Context) bool {
		if c.Queue.gates.tearsDown(m.node.Name) {
			return true
		}
		if m.client == nil {
			return false
		}
		found, _ := m.peek(ctx)
		return found != nil && metav1.HasAnnotation(found.ObjectMeta, teardownAnnotation)
	}
	if removal.Teardown = removal.Teardown || declared(ctx); removal.Teardown {
		return c.RetireOnce(ctx, removal)
	}
	careful, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	var seen bool
	watcher.Go(func() {
		for !seen {
			select {
			case <-careful.Done():
				return
			case <-time.After(teardownLookEach):
				seen = declared(careful)
			}
		}
		cancel()
	})
	err := c.RetireOnce(careful, removal)
	cancel()
	watcher.Wait()
	if err == nil || ctx.Err() != nil {
		return err
	}
	if AwaitDeclaring(); !seen && !declared(ctx) {
		return err
	}
	removal.Teardown = true
	return c.RetireOnce(ctx, removal)
}
