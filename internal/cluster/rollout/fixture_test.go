package rollout_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/queue"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

var (
	patient = drain.Policy{Timeout: await.Patience, DeleteEmptyDirData: true}
	hasty   = drain.Policy{Timeout: 200 * time.Millisecond, DeleteEmptyDirData: true}
)

type cluster struct {
	*kubeenv.Cluster
	t      *testing.T
	client *kube.Client
	// owner is the test that borrowed the cluster. realTime is set only under withFakeClock.
	owner    *testing.T
	realTime chan func()
}

func start(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{Cluster: kubeenv.Start(t), t: t, owner: t}
	c.connect(kube.Access{Kubeconfig: c.Kubeconfig})
	return c
}

// withFakeClock runs a test against the real API server, but on synctest's clock. That clock stands still
// during a request and jumps ahead once all goroutines sleep, so a Lease lapses at once and no request times out.
// The test may reach the API server only through viaProxy and inRealTime.
func withFakeClock(t *testing.T, test func(*testing.T, *cluster)) {
	c := start(t)
	c.realTime = make(chan func())
	defer close(c.realTime)
	go func() {
		for work := range c.realTime {
			go work()
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		c.t = t
		test(t, c)
	})
}

// inRealTime runs work outside synctest's bubble. The fake clock stands still meanwhile, as it does for any wait on a mutex.
func (c *cluster) inRealTime(work func()) {
	if c.realTime == nil {
		work()
		return
	}
	var running sync.Mutex
	running.Lock()
	c.realTime <- func() {
		defer running.Unlock()
		work()
	}
	running.Lock()
}

func (c *cluster) Node(name string) (node *corev1.Node) {
	c.inRealTime(func() { node = c.Cluster.Node(name) })
	return node
}

func (c *cluster) connect(access kube.Access) {
	c.t.Helper()
	var err error
	if c.client, err = kube.New(access); err != nil {
		c.t.Fatal(err)
	}
}

// machine is a VM whose kubelet stops with it.
type machine struct {
	cluster *cluster
	// vm is swapped by a rebuild, while a run in the background may be listing the machines.
	vm         atomic.Pointer[guest.VM]
	off        atomic.Bool
	onPowerOff func() error
}

func (c *cluster) boot(name string) *machine {
	m := &machine{cluster: c}
	m.replace(name)
	return m
}

// unregistered is a machine that runs and has no Node.
func (c *cluster) unregistered(name string) *machine {
	m := &machine{cluster: c}
	m.vm.Store(&guest.VM{Hostname: name, UUID: uuid.NewString()})
	return m
}

// replace gives the machine a new VM, and returns when that has registered.
func (m *machine) replace(name string) {
	m.cluster.inRealTime(func() { m.vm.Store(new(m.cluster.Boot(name))) })
}

func (m *machine) name() string { return m.vm.Load().Hostname }

func (m *machine) node() kubenode.Identity {
	vm := m.vm.Load()
	return kubenode.Identity{Name: vm.Hostname, UUID: vm.UUID}
}

func (m *machine) Running(context.Context) (bool, error) { return !m.off.Load(), nil }

func (m *machine) PowerOff(context.Context) error {
	if m.onPowerOff != nil {
		if err := m.onPowerOff(); err != nil {
			return err
		}
	}
	m.cluster.inRealTime(func() { m.cluster.Stopped(*m.vm.Load()) })
	m.off.Store(true)
	return nil
}

func (m *machine) retire(ctx context.Context, policy drain.Policy) (warnings string, err error) {
	ctx, collected := problem.Collect(ctx)
	err = retire(ctx, m.cluster.client, m.node(), policy, m)
	return fmt.Sprint(collected.List()), err
}

func (m *machine) mustRetire(policy drain.Policy) (warnings string) {
	t := m.cluster.t
	t.Helper()
	warnings, err := m.retire(t.Context(), policy)
	if err != nil {
		t.Fatal(err)
	}
	if node := m.cluster.Node(m.name()); !m.off.Load() || node != nil {
		t.Fatalf("machine off: %t, Node gone: %t; want both", m.off.Load(), node == nil)
	}
	return warnings
}

func (m *machine) wantInService() {
	t := m.cluster.t
	t.Helper()
	if node := m.cluster.Node(m.name()); m.off.Load() || node == nil || node.Spec.Unschedulable {
		t.Fatalf("want the machine running and its Node schedulable; off: %t, Node: %v", m.off.Load(), node)
	}
}

// guard gives the node a pod that its budget does not let go.
func (c *cluster) guard(node string) {
	c.inRealTime(func() {
		c.Deployment("db", 1, kubeenv.OnNode(node))
		c.Budget("db", 1)
	})
}

func (c *cluster) patchNode(name, manager, patch string) {
	c.inRealTime(func() {
		_, err := c.Client.CoreV1().Nodes().Patch(c.owner.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager})
		expect.NoError(c.owner, err)
	})
}

func (c *cluster) awaitCordon(name string) {
	c.t.Helper()
	await.For(c.t, "the cordon", func() bool { return c.Node(name).Spec.Unschedulable })
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("want %q in:\n%v", part, got)
		}
	}
}

// retire removes one node, with a gate of its own.
func retire(ctx context.Context, client *kube.Client, node kubenode.Identity, policy drain.Policy, machine rollout.Machine) error {
	c := rollout.Cluster{Queue: new(queue.Set).For("test"), Client: client, Drain: policy}
	return c.Retire(ctx, rollout.Removal{Node: node, Machine: machine})
}

// viaProxy sends the client through a proxy, which answers as a load balancer with no backend while down says so.
func (c *cluster) viaProxy(down func(*http.Request) bool) {
	c.t.Helper()
	var server *httptest.Server
	c.inRealTime(func() {
		target, err := url.Parse(c.Config.Host)
		expect.NoError(c.owner, err)
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.Transport, err = rest.TransportFor(c.Config)
		expect.NoError(c.owner, err)
		server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Connection", "close") // The reader of an idle connection would keep a fake clock from advancing.
			if down(r) {
				http.Error(w, "no backend", http.StatusBadGateway)
				return
			}
			proxy.ServeHTTP(w, r)
		}))
		c.owner.Cleanup(server.Close)
	})
	c.connect(kube.Access{Kubeconfig: c.Kubeconfig, Server: server.URL})
}
