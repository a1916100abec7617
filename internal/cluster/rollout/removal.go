package rollout

import (
	"context"
	"errors"
	"sync"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/teardown"
)

const teardownPollInterval = 2 * time.Second

// Removal is a node that leaves its cluster, and whose VM is destroyed.
type Removal struct {
	Node kubenode.Identity
	// ControlPlane may be left to the Node's labels.
	ControlPlane bool
	// Machine is nil when the provider cannot power it off.
	Machine Machine
	// Successor names the new node that will replace it, which makes this a replacement. The gate then treats it like a roll.
	Successor string
	// SuccessorsWait is true if Terraform creates no successor until all such removals are done. Waiting
	// for one would then stop the apply, which only a control plane is worth.
	SuccessorsWait bool
	// BlocksCreates is true if the successors need something that Terraform makes only after this removal.
	BlocksCreates bool
	// Edit is true if it comes from an edit of the configuration, and not from a destroy. Tainted is true
	// if Terraform replaces a tainted resource, which may be the first node of a cluster that never came up.
	Edit, Tainted bool
	// MaxUnavailable is 0 for no limit.
	MaxUnavailable int
	// Teardown and ControlPlaneGone are what earlier runs noted on the VM.
	Teardown, ControlPlaneGone bool
	// BeforeControlPlaneEnds runs before the API server is powered off for good, and Destroy once the node
	// is retired. The next node waits for both. Either may be nil.
	BeforeControlPlaneEnds func(context.Context)
	Destroy                func(context.Context) error
}

// Retire drains the node, takes it out of etcd, powers its machine off and deletes its Node, in
// that order: a kubelet that outlives its Node registers it again. On success the machine is off,
// also when it had no Node. When a step before that fails, the machine keeps running.
//
// If a teardown is declared meanwhile, Retire starts over as part of it. Terraform does not order
// pve_k8s_teardown before the nodes: if it did, -target of a node would destroy that resource too.
func (c Cluster) Retire(ctx context.Context, removal Removal) error {
	if removal.Teardown = removal.Teardown || c.teardownDeclared(ctx, removal.Node); removal.Teardown {
		return c.retireOnce(ctx, removal)
	}
	untilTeardown, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	var declared bool
	watcher.Go(func() {
		for !declared && wait.Sleep(untilTeardown, teardownPollInterval) == nil {
			declared = c.teardownDeclared(untilTeardown, removal.Node)
		}
		cancel()
	})
	err := c.retireOnce(untilTeardown, removal)
	cancel()
	watcher.Wait()
	if err == nil || ctx.Err() != nil {
		return err
	}
	if teardown.AwaitDeclaring(); !declared && !c.teardownDeclared(ctx, removal.Node) {
		return err
	}
	removal.Teardown = true
	return c.retireOnce(ctx, removal)
}

func (c Cluster) teardownDeclared(ctx context.Context, node kubenode.Identity) bool {
	if c.Queue.Set.TearsDown(node.Name) {
		return true
	}
	found, _ := c.handle(node).TryGet(ctx)
	return teardown.IsAnnotated(found)
}

// DisconnectIfOtherCluster takes the result of checking which cluster the kubeconfig reaches. After
// kubenode.ErrOtherCluster, a teardown or a forced removal goes on without access to that cluster or its etcd.
// Any other removal gets the error back.
func (c Cluster) DisconnectIfOtherCluster(ctx context.Context, checked error, removal Removal) (Cluster, error) {
	name := removal.Node.Name
	needsNoDrain := removal.Teardown || c.Queue.Set.TearsDown(name) || drain.RemovalForced(name)
	if !errors.Is(checked, kubenode.ErrOtherCluster) || !needsNoDrain {
		return c, checked
	}
	problem.Warn(ctx, problem.New("Node "+name+" was not retired",
		"The kubeconfig reaches another cluster, at %s, which was left alone. If its own cluster lives on, delete the Node there, and a control plane's etcd member.", c.Client.Server()))
	c.Client, c.Etcd = nil, etcd.Access{External: true}
	return c, nil
}
