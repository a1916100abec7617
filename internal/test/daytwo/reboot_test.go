package daytwo

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

func (w *world) patchNode(name, patch string) {
	w.t.Helper()
	if _, err := w.k.Client.CoreV1().Nodes().Patch(w.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "someone"}); err != nil {
		w.t.Fatal(err)
	}
}

// dropLease spares the next run the fifteen seconds in which a killed one's Lease lapses.
func (w *world) dropLease() {
	w.t.Helper()
	w.must(nil, w.k.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(w.t.Context(), "terraform-provider-pve-rollout", metav1.DeleteOptions{}))
}

func TestAResizeRollsControlPlanesAloneAndWorkersInPairs(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		w := newWorld(t, testenv.WithBootTime(200*time.Millisecond))
		w.ws.Using(cli).Write(controlPlanes(3, external) + workers(5)).Apply()
		w.k.Deployment("web", 3)
		w.k.Budget("web", 2)
		w.k.DaemonSet("cni")
		// The change is pending from an earlier apply, and turning the rollout on settles it.
		w.ws.Write(controlPlanes(3, external, more) + workers(5, `disk_gib = 10`)).Apply()
		w.expectBoots(1, "cp-0", "w-0")

		expectAtMost := w.watchNodes()
		w.ws.Write(controlPlanes(3, external, more, reboot) + workers(5, `disk_gib = 10`, `rollout = { reboot = true, max_unavailable = 2 }`))
		w.ws.Apply().ExpectWarning("cp-1 will be restarted")
		expectAtMost(2)
		w.expectBoots(2, w.API.VMNames()...)
		w.expectInService(w.API.VMNames()...)
		expect.Equal(t, "the instance type", w.ws.Resource("pve_k8s_node_vm.cp[2]").Get("instance_type").String(), "2VCPU-4GB")
		w.ws.ExpectEmptyPlan().ExpectNoWarnings()
	})
}

func TestARollOfThirtyKilledHalfwayIsResumedByOneApply(t *testing.T) {
	w := start(t)
	w.ws.Write(controlPlanes(3, external) + workers(27)).Apply()
	expectAtMost := w.watchNodes()

	var reboots atomic.Int32
	halfway, killed := make(chan struct{}), make(chan struct{})
	remove := w.Inject(pvesim.Fault{Path: "status/reboot$", Before: func() {
		if reboots.Add(1) == 15 {
			close(halfway)
			<-killed
		}
	}})
	running := w.ws.Write(controlPlanes(3, external, more, reboot) + workers(27, more, reboot)).Start("apply")
	select {
	case <-halfway:
	case <-running.Done():
		t.Fatal(running.Wait())
	}
	running.Kill()
	running.Wait()
	close(killed)
	remove()
	w.dropLease()

	w.ws.Apply()
	expectAtMost(1)
	w.expectBoots(2, w.API.VMNames()...)
	w.expectInService(w.API.VMNames()...)
	w.ws.ExpectEmptyPlan().ExpectNoWarnings()
}

func TestTheFirstFailureStopsTheRollAndTheNextApplyStartsThere(t *testing.T) {
	w := start(t)
	names := []string{"w-0", "w-1", "w-2", "w-3"}
	w.ws.Write(workers(4)).Apply()
	expectAtMost := w.watchNodes()
	for _, name := range names {
		w.SetGuestBehaviour(name, pvesim.GuestBehaviour{NeverBoots: true})
	}
	w.ws.Write(workers(4, more, reboot, `timeouts = { update = "12s" }`)).Try("apply").
		ExpectError("did not come back from its reboot", "timeouts.update").ExpectError("The roll stopped at")
	w.expectBoots(1, names...)

	for _, name := range names {
		w.SetGuestBehaviour(name, pvesim.GuestBehaviour{})
	}
	w.ws.Write(workers(4, more, reboot)).Apply().ExpectWarning("will be resumed")
	expectAtMost(1)
	w.expectInService(names...)
	w.ws.ExpectEmptyPlan().ExpectNoWarnings()
}

func TestANodeThatIsDownStopsTheOthersByName(t *testing.T) {
	w := start(t)
	w.ws.Write(nodes("other", 1, `hosts = ["pve3"]`) + workers(12, `hosts = ["pve1", "pve2"]`)).Apply()
	w.TakeDown("pve3")
	// The listing may not have its name yet, and then only its Node tells.
	await.For(t, "other-0 to go down", func() bool { return !w.k.Ready("other-0") })
	// More wait than Terraform has slots, and none may wait for the node that has no call.
	w.ws.Write(nodes("other", 1, `hosts = ["pve3"]`)+workers(12, `hosts = ["pve1", "pve2"]`, more, reboot)).Try("apply").
		ExpectError("w-11 cannot go down while other-0 is", "Bring those back")
	for i := range 12 {
		w.expectBoots(1, fmt.Sprint("w-", i))
	}
}

func TestTimeInTheQueueIsNotChargedToATimeout(t *testing.T) {
	w := start(t, testenv.WithBootTime(2*time.Second))
	w.ws.Write(workers(9)).Apply()
	// Nine boots take eighteen seconds at the least.
	w.ws.Write(workers(9, more, reboot, `timeouts = { update = "16s" }`)).Apply()
	w.expectBoots(2, w.API.VMNames()...)
}

func TestSomeoneElsesCordonOutlastsARoll(t *testing.T) {
	w := start(t)
	w.ws.Write(nodes("a", 1) + nodes("b", 1, userData("one"))).Apply()
	for _, name := range []string{"a-0", "b-0"} {
		w.patchNode(name, `{"spec":{"unschedulable":true}}`)
	}
	w.ws.Write(nodes("a", 1, more, reboot) + nodes("b", 1, userData("two"), rebuild)).Apply()
	for _, name := range []string{"a-0", "b-0"} {
		w.expectBoots(2, name)
		expect.Equal(t, name+" being cordoned", w.k.Node(name).Spec.Unschedulable, true)
	}
}

func TestABlockedDrainStopsTheRollWithEveryNodeInService(t *testing.T) {
	w := start(t)
	w.ws.Write(workers(1, `disk_gib = 5`)).Apply()
	w.k.Deployment("db", 1, kubeenv.OnNode("w-0"))
	w.k.Budget("db", 1)
	w.ws.Write(workers(1, `disk_gib = 8`, reboot, `drain = { timeout = "1s" }`)).Try("apply").ExpectError("w-0 could not be drained", "default/db", `set a longer drain.timeout or drain.on_timeout = "force" and apply again`)
	w.expectInService("w-0")
	w.expectBoots(1, "w-0")
	w.k.DeleteBudget("db")
	w.ws.Write(workers(1, `disk_gib = 8`, reboot)).Apply()
	w.expectBoots(2, "w-0")
}

func TestWithoutKubernetesTheAgentIsTheHealthCheck(t *testing.T) {
	w := start(t, testenv.WithBootTime(300*time.Millisecond), testenv.WithTimeScale(0.02))
	delete(w.ws.Env, "PVE_KUBECONFIG")
	const agent = `wait_for = "agent"`
	w.SetGuestBehaviour("cp-1", pvesim.GuestBehaviour{IgnoresShutdown: true})
	w.ws.Write(controlPlanes(3, agent)).Apply()
	w.ws.Write(controlPlanes(3, agent, more, reboot)).Apply().ExpectWarning("the health check is the guest agent")
	if most, _ := w.power.worst(); most != 1 {
		t.Errorf("%d guests were down at once", most)
	}
	w.expectBoots(2, "cp-0", "cp-1", "cp-2")
}

func TestTheLeaseKeepsTwoRunsApart(t *testing.T) {
	w := start(t, testenv.WithBootTime(500*time.Millisecond))
	other := w.Workspace(t)
	w.ws.Write(nodes("a", 3)).Apply()
	other.Write(nodes("b", 3, `cluster = "elsewhere"`)).Apply()
	expectAtMost := w.watchNodes()
	first := w.ws.Write(nodes("a", 3, more, reboot)).Start("apply")
	other.Write(nodes("b", 3, `cluster = "elsewhere"`, more, reboot)).Apply()
	first.Wait().ExpectSuccess()
	expectAtMost(1)
	w.expectBoots(2, w.API.VMNames()...)
}

func TestProgressIsLoggedByStep(t *testing.T) {
	w := start(t)
	w.ws.Write(workers(1)).Apply()
	w.k.Deployment("web", 1)
	w.ws.Env["TF_LOG_PROVIDER"], w.ws.Env["TF_LOG_PATH"] = "INFO", w.ws.Dir+"/log"
	w.ws.Write(workers(1, more, reboot)).Apply()
	log := w.ws.ReadFile("log")
	for _, step := range []string{"Waiting for its turn", "Cordoning", "Evicting", "Restarting the VM", "Uncordoning"} {
		_, rest, found := strings.Cut(log, step)
		if log = rest; !found {
			t.Fatalf("the log lacks %q in its place", step)
		}
	}
}

func TestAVMThatComesBackFromADeadHostBlocksNoRoll(t *testing.T) {
	w := start(t)
	const hosts = `hosts = ["pve2", "pve3"]`
	w.ws.Write(workers(1, hosts) + nodes("other", 1, `hosts = ["pve1"]`)).Apply()
	old := w.API.VMNamed("w-0")
	w.API.Configure(old.ID, "onboot=0")
	w.TakeDown(old.Host)
	w.ws.Env["PVE_FORCE_REMOVAL"] = "w-0"
	w.ws.Apply("-replace=pve_k8s_node_vm.w[0]")
	w.BringUp(old.Host)
	w.ws.Write(workers(1, hosts)+nodes("other", 1, `hosts = ["pve1"]`, more, reboot)).Apply().ExpectWarning("Two VMs are marked as w-0", fmt.Sprint(old.ID))
	w.expectBoots(2, "other-0")
}
