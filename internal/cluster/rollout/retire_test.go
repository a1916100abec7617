package rollout_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/readiness"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/test/testenv/await"
)

func TestRetireMovesPodsThenPowersOffThenDeletesTheNode(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	c.Deployment("web", 3)
	c.Budget("web", 2)
	other := c.boot("w-2")
	m.onPowerOff = func() error {
		if node := c.Node("w-1"); node == nil || !node.Spec.Unschedulable || c.PodsByNode("web")["w-1"] > 0 {
			t.Errorf("at power-off, want a cordoned and empty Node; pods: %v", c.PodsByNode("web"))
		}
		return nil
	}
	if warnings := m.mustRetire(patient); warnings != "[]" {
		t.Errorf("warnings: %s", warnings)
	}
	c.AwaitPods("web", 3)
	other.wantInService()
}

func TestRetireSucceedsWhenTheNodeIsGone(t *testing.T) {
	c := start(t)
	m := c.unregistered("never-joined")
	m.mustRetire(patient)
}

func TestRetireDeletesANodeThatRegisteredJustBeforePowerOff(t *testing.T) {
	c := start(t)
	m := c.unregistered("w-1")
	m.onPowerOff = func() error { m.vm.Store(new(c.BootVM(*m.vm.Load()))); return nil }
	m.mustRetire(patient)
}

func TestRetireLeavesASuccessorsNodeAlone(t *testing.T) {
	for _, when := range []string{"before the drain", "during power-off"} {
		t.Run(when, func(t *testing.T) {
			c := start(t)
			old := c.boot("w-1")
			var successor *machine
			if when == "before the drain" {
				successor = c.boot("w-1")
				defer successor.wantInService()
			} else {
				old.onPowerOff = func() error { successor = c.boot("w-1"); return nil }
			}
			warnings, err := old.retire(t.Context(), patient)
			if err != nil || !old.off.Load() || c.Node("w-1") == nil {
				t.Fatalf("error %v, old machine off: %t, Nodes: %v", err, old.off.Load(), c.NodeNames())
			}
			wantText(t, warnings, "Node w-1 was left alone", successor.node().UUID)
		})
	}
}

func TestRetireKeepsTheNodeOfAMachineThatWillNotStop(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	stuck := errors.New("VM is locked")
	m.onPowerOff = func() error { return stuck }
	if _, err := m.retire(t.Context(), patient); !errors.Is(err, stuck) || c.Node("w-1") == nil {
		t.Fatalf("error %v, Nodes: %v", err, c.NodeNames())
	}
	m.onPowerOff = nil
	m.mustRetire(patient)
}

func TestRetireWithoutAMachineWarnsOfTheKubelet(t *testing.T) {
	c := start(t)
	ctx, warnings := problem.Collect(t.Context())
	if err := retire(ctx, c.client, c.boot("w-1").node(), patient, nil); err != nil || c.Node("w-1") != nil {
		t.Fatalf("error %v, Nodes: %v", err, c.NodeNames())
	}
	wantText(t, warnings.List(), "Node w-1 may register again")
}

func TestRetireRidesOutAnOutageAtEveryStep(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	c.DaemonSet("cni")
	c.Deployment("web", 1)
	var seen sync.Map
	c.viaProxy(func(r *http.Request) bool {
		_, again := seen.LoadOrStore(r.Method+r.URL.Path, true)
		return !again
	})
	m.mustRetire(patient)
}

func TestAnUnreachableAPIServerStopsRetirementUnlessForced(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		m := c.boot("w-1")
		c.viaProxy(func(*http.Request) bool { return true })
		c.owner.Setenv("PVE_FORCE_REMOVAL", "w-10")
		_, err := m.retire(t.Context(), hasty)
		wantText(t, err, "cannot be reached", c.client.Server(), "PVE_FORCE_REMOVAL=w-1")
		m.wantInService()

		c.owner.Setenv("PVE_FORCE_REMOVAL", "w-10, w-1")
		warnings, err := m.retire(t.Context(), hasty)
		if err != nil || !m.off.Load() {
			t.Fatalf("error %v, machine off: %t", err, m.off.Load())
		}
		wantText(t, warnings, "kubectl delete node w-1")
	})
}

func TestOnlyAControlPlaneMayTakeTheAPIServerWithIt(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		worker, controlPlane := c.boot("w-1"), c.boot("cp-1")
		c.patchNode("cp-1", "kubeadm", `{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`)
		var down atomic.Bool
		c.viaProxy(func(*http.Request) bool { return down.Load() })
		worker.onPowerOff = func() error { down.Store(true); return nil }
		controlPlane.onPowerOff = worker.onPowerOff

		_, err := worker.retire(t.Context(), hasty)
		wantText(t, err, "Could not delete Node w-1")
		down.Store(false)
		warnings, err := controlPlane.retire(t.Context(), hasty)
		if err != nil {
			t.Fatal(err)
		}
		wantText(t, warnings, "Node cp-1 may still be registered")
	})
}

func TestALoneControlPlaneWhoseCreateFailedStaysOnceANodeHasJoinedIt(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		plane, worker := c.boot("cp-1"), c.boot("w-1")
		tainted := rollout.Removal{Node: plane.node(), Machine: plane, ControlPlane: true, Tainted: true}
		wantText(t, c.newRun(plane, worker).Retire(t.Context(), tainted), "cp-1 is the last etcd member")
		plane.wantInService()

		worker.mustRetire(patient)
		if err := c.newRun(plane).Retire(t.Context(), tainted); err != nil || !plane.off.Load() {
			t.Errorf("the machine is off: %t, and the error is %v", plane.off.Load(), err)
		}
	})
}

func TestAWebServers404IsNotAMissingNode(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	c.connect(kube.Access{Kubeconfig: c.Kubeconfig, Server: server.URL})
	_, err := m.retire(t.Context(), patient)
	wantText(t, err, "Could not read Node w-1", server.URL)
	m.wantInService()
}

func TestManyNodesRetireAtOnce(t *testing.T) {
	c := start(t)
	var machines []*machine
	for i := range 8 {
		machines = append(machines, c.boot(fmt.Sprint("w-", i)))
	}
	c.Deployment("web", 16)
	results := make(chan error)
	for _, m := range machines {
		go func() { _, err := m.retire(t.Context(), patient); results <- err }()
	}
	for range machines {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
	if names := c.NodeNames(); len(names) > 0 {
		t.Errorf("Nodes left: %v", names)
	}
}

func TestWaitOwnNodeOutlastsAnAPIServerThatIsNotUpAndAPredecessor(t *testing.T) {
	c := start(t)
	c.boot("w-1")
	var requests atomic.Int64
	c.viaProxy(func(*http.Request) bool { return requests.Add(1) <= 2 })
	vm := guest.VM{Hostname: "w-1", UUID: uuid.NewString()}
	done := make(chan error, 1)
	go func() {
		done <- readiness.WaitOwnNode(t.Context(), c.client, kubenode.Identity{Name: "w-1", UUID: vm.UUID})
	}()
	await.For(t, "a second look at the predecessor", func() bool { return requests.Load() >= 4 || len(done) > 0 })
	if len(done) > 0 {
		t.Fatalf("returned %v before the Node registered", <-done)
	}
	c.BootVM(vm)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}

func TestWaitOwnNodeDoesNotTakeADeletedNodeForTheRebuiltMachines(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	c.patchNode("w-1", "k3s", `{"metadata":{"finalizers":["wrangler.cattle.io/node"]}}`)
	if _, err := m.retire(t.Context(), patient); err != nil {
		t.Fatal(err)
	}
	var requests atomic.Int64
	c.viaProxy(func(*http.Request) bool { requests.Add(1); return false })
	done := make(chan error, 1)
	go func() { done <- readiness.WaitOwnNode(t.Context(), c.client, m.node()) }()
	await.For(t, "a second look at the deleted Node", func() bool { return requests.Load() >= 2 || len(done) > 0 })
	if len(done) > 0 {
		t.Fatalf("returned %v before the Node registered", <-done)
	}
	c.patchNode("w-1", "k3s", `{"metadata":{"finalizers":null}}`)
	c.BootVM(*m.vm.Load())
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}

func TestWaitOwnNodeSaysWhereToLookAtItsDeadline(t *testing.T) {
	c := start(t)
	ctx, cancel := wait.WithTimeout(t.Context(), 100*time.Millisecond, "timeouts.create")
	defer cancel()
	err := readiness.WaitOwnNode(ctx, c.client, kubenode.Identity{Name: "w-1", UUID: uuid.NewString()})
	wantText(t, err, "Node w-1 did not register", "node_name")
}
