package daytwo

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-pve/internal/node/spec"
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

// holdWorkersRestarts keeps Proxmox from restarting any worker until release is called.
func (w *world) holdWorkersRestarts() (release func()) {
	held := make(chan struct{})
	for _, vm := range where(w.API.VMs(), func(vm testenv.VM) bool { return !isControlPlane(vm.Name) }) {
		w.Inject(pvesim.Fault{Path: vm.Path() + "/status/reboot$", Hold: held})
	}
	return func() { close(held) }
}

func TestAResizeRollsControlPlanesAloneAndWorkersInPairs(t *testing.T) {
	w := start(t, testenv.WithBootTime(200*time.Millisecond))
	w.ws.Using(testenv.Terraform).Write(controlPlanes(3, external) + workers(3)).Apply()
	w.k.Deployment("web", 3)
	w.k.Budget("web", 2)
	w.k.DaemonSet("cni")
	// The change is pending from an earlier apply, and turning the rollout on settles it.
	w.ws.Write(controlPlanes(3, external, more) + workers(3, `disk_gib = 10`)).Apply()
	w.expectBoots(1, "cp-0", "w-0")

	expectAtMost := w.watchNodes()
	w.ws.Write(controlPlanes(3, external, more, reboot) + workers(3, `disk_gib = 10`, `rollout = { reboot = true, max_unavailable = 2 }`))
	release := w.holdWorkersRestarts()
	running := w.ws.Start("apply")
	await.For(t, "the control planes to restart", func() bool { return len(w.power.bootsOf("cp-0")) > 1 })
	await.For(t, "two workers in their turn", func() bool {
		return len(where(w.k.NodeNames(), func(name string) bool { return !isControlPlane(name) && w.k.Node(name).Spec.Unschedulable })) >= 2
	})
	release()
	running.Wait().ExpectSuccess().ExpectWarning("cp-1 will be restarted")
	expectAtMost(2)
	w.expectBoots(2, w.API.VMNames()...)
	w.expectInService(w.API.VMNames()...)
	expect.Equal(t, "the instance type", w.ws.Resource("pve_k8s_node_vm.cp[2]").Get("instance_type").String(), "2VCPU-4GB")
	w.ws.ExpectEmptyPlan().ExpectNoWarnings()
}

// More nodes are left than Terraform has slots, so the one that was interrupted may get none at first.
func TestAKilledRollOfManyNodesIsResumedByOneApply(t *testing.T) {
	w := start(t)
	w.ws.Write(controlPlanes(3, external) + workers(13)).Apply()
	expectAtMost := w.watchNodes()

	var reboots atomic.Int32
	reached, killed := make(chan struct{}), make(chan struct{})
	remove := w.Inject(pvesim.Fault{Path: "status/reboot$", Before: func() {
		if reboots.Add(1) == 5 {
			close(reached)
			<-killed
		}
	}})
	running := w.ws.Write(controlPlanes(3, external, more, reboot) + workers(13, more, reboot)).Start("apply")
	select {
	case <-reached:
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
	names := []string{"w-0", "w-1", "w-2"}
	w.direct.Want(workerSpecs(3)).Apply()
	expectAtMost := w.watchNodes()
	for _, name := range names {
		w.SetGuestBehaviour(name, pvesim.GuestBehaviour{NeverBoots: true})
	}
	w.direct.Want(workerSpecs(3, moreMemory, mayReboot)).ExpectTimeout("did not come back from its reboot", "timeouts.update").ExpectError("The roll stopped at")
	w.expectBoots(1, names...)

	for _, name := range names {
		w.SetGuestBehaviour(name, pvesim.GuestBehaviour{})
	}
	w.direct.Want(workerSpecs(3, moreMemory, mayReboot)).Apply().ExpectWarning("will be resumed")
	expectAtMost(1)
	w.expectInService(names...)
	w.direct.ExpectEmptyPlan().ExpectNoWarnings()
}

func TestANodeThatIsDownStopsTheOthersByName(t *testing.T) {
	w := start(t)
	w.ws.Write(nodes("other", 1, `hosts = ["pve3"]`) + workers(12, `hosts = ["pve1", "pve2"]`)).Apply()
	w.TakeDown("pve3")
	// The listing may not have its name yet, and then only its Node tells.
	await.For(t, "other-0 to go down", func() bool { return !w.k.Ready("other-0") })
	// More wait than Terraform has slots, and none may wait for the node that has no call.
	w.ws.Write(nodes("other", 1, `hosts = ["pve3"]`)+workers(12, `hosts = ["pve1", "pve2"]`, more, reboot)).Try("apply").
		ExpectError("w-11 cannot go down while other-0 is down", "Bring those back")
	for i := range 12 {
		w.expectBoots(1, fmt.Sprint("w-", i))
	}
}

func TestSomeoneElsesCordonOutlastsARoll(t *testing.T) {
	w := start(t)
	w.direct.Want(specs("a", 1), specs("b", 1, runs("one"))).Apply()
	for _, name := range []string{"a-0", "b-0"} {
		w.patchNode(name, `{"spec":{"unschedulable":true}}`)
	}
	w.direct.Want(specs("a", 1, moreMemory, mayReboot), specs("b", 1, runs("two"), mayRebuild)).Apply()
	for _, name := range []string{"a-0", "b-0"} {
		w.expectBoots(2, name)
		expect.Equal(t, name+" being cordoned", w.k.Node(name).Spec.Unschedulable, true)
	}
}

func TestABlockedDrainLeavesItsNodeInServiceAndTheNextRollIsLoggedByStep(t *testing.T) {
	w := start(t)
	w.ws.Write(workers(1, `disk_gib = 5`)).Apply()
	w.k.Deployment("db", 1, kubeenv.OnNode("w-0"))
	w.k.Budget("db", 1)
	w.ws.Write(workers(1, `disk_gib = 8`, reboot, `drain = { timeout = "1s" }`)).Try("apply").ExpectError("w-0 could not be drained", "default/db", `set a longer drain.timeout or drain.on_timeout = "force" and apply again`).
		ExpectWarning("PodDisruptionBudget default/db allows no eviction").ExpectWarning("The remaining nodes cannot hold the pods", "default/db-", "from w-0")
	w.expectInService("w-0")
	w.expectBoots(1, "w-0")

	w.k.DeleteBudget("db")
	w.ws.Env["TF_LOG_PROVIDER"], w.ws.Env["TF_LOG_PATH"] = "INFO", w.ws.Dir+"/log"
	w.ws.Write(workers(1, `disk_gib = 8`, reboot)).Apply()
	w.expectBoots(2, "w-0")
	log := w.ws.ReadFile("log")
	for _, step := range []string{"Waiting for its turn", "Cordoning", "Evicting", "Restarting the VM", "Uncordoning"} {
		_, rest, found := strings.Cut(log, step)
		if log = rest; !found {
			t.Fatalf("the log lacks %q in its place", step)
		}
	}
}

func TestWithoutKubernetesTheAgentIsTheHealthCheck(t *testing.T) {
	w := start(t, testenv.WithBootTime(300*time.Millisecond), testenv.WithTimeScale(0.02))
	w.direct.Kubernetes = nil
	agent := waitsFor(spec.WaitAgent)
	w.SetGuestBehaviour("cp-1", pvesim.GuestBehaviour{IgnoresShutdown: true})
	w.direct.Want(planeSpecs(3, agent)).Apply()
	w.direct.Want(planeSpecs(3, agent, moreMemory, mayReboot)).Apply().ExpectWarning("the health check is the guest agent")
	if most, _ := w.power.worst(); most != 1 {
		t.Errorf("%d guests were down at once", most)
	}
	w.expectBoots(2, "cp-0", "cp-1", "cp-2")
}

func TestTheLeaseKeepsTwoRunsApart(t *testing.T) {
	w := start(t, testenv.WithBootTime(500*time.Millisecond))
	other := w.Workspace(t)
	w.ws.Write(nodes("a", 2)).Apply()
	other.Write(nodes("b", 2, `cluster = "elsewhere"`)).Apply()
	expectAtMost := w.watchNodes()
	first := w.ws.Write(nodes("a", 2, more, reboot)).Start("apply")
	other.Write(nodes("b", 2, `cluster = "elsewhere"`, more, reboot)).Apply()
	first.Wait().ExpectSuccess()
	expectAtMost(1)
	w.expectBoots(2, w.API.VMNames()...)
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
