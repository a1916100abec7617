package daytwo

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/reserved"
)

const (
	cluster = `resource "pve_k8s_cluster" "c" {
  name       = "test"
  node_names = concat(pve_k8s_node_vm.cp[*].name, pve_k8s_node_vm.w[*].name)
}
`
	// hasty is for drains that can only time out. It also ends the wait for an API server that is gone.
	hasty = `drain = { timeout = "1s" }`
)

// guardEveryPod makes a budget that allows no disruption.
func (w *world) guardEveryPod() {
	w.k.Deployment("db", 4)
	w.k.Budget("db", 4)
}

// loseAPIServer points the provider at a loopback port where nothing listens.
func (w *world) loseAPIServer() {
	w.ws.WriteFile("provider.tf", fmt.Sprintf("provider \"pve\" {\nkubernetes = { server = \"https://%s\" }\n}\n", reserved.Address(w.t)))
}

func TestATeardownWaivesBudgetsAndLeavesEtcdInOrder(t *testing.T) {
	w := start(t)
	e := w.stackEtcd()
	w.ws.Write(controlPlanes(3, e.attribute(), `wait_for = "running"`) + workers(2, `wait_for = "running"`) + cluster).Apply()
	w.expectInService(w.API.VMNames()...)
	if kubeconfig := w.ws.Resource("pve_k8s_cluster.c").Get("kubeconfig").String(); !strings.Contains(kubeconfig, w.k.Config.Host) {
		t.Error("the kubeconfig does not name the API server")
	}
	w.guardEveryPod()
	w.ws.Destroy("-target=pve_k8s_node_vm.w", "-target=pve_k8s_node_vm.cp[1]", "-target=pve_k8s_node_vm.cp[2]").ExpectWarning("declared torn down")
	e.expectMembers("cp-0")
	w.ws.Destroy()
	expect.Same(t, "the Nodes and VMs", append(w.k.NodeNames(), w.API.VMNames()...))
}

func TestAnInterruptedTeardownFinishesWithTheAPIServerGone(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		w := newWorld(t)
		w.ws.Using(cli).Write(controlPlanes(3) + workers(3) + cluster).Apply()
		w.guardEveryPod()
		remove := w.Inject(pvesim.Fault{Path: "shutdown$", Status: 500, Message: "not now"})
		w.ws.Try("destroy").ExpectError("not now")
		remove()
		w.loseAPIServer()
		w.ws.Destroy()
		expect.Same(t, "the VMs", w.API.VMNames())
	})
}

func TestATeardownEndsWhenTheClusterIsCreatedAgain(t *testing.T) {
	w := start(t)
	config := func(count int) string { return controlPlanes(0) + workers(count, hasty) + cluster }
	w.ws.Write(config(2)).Apply()
	w.guardEveryPod()
	w.ws.Destroy("-target=pve_k8s_cluster.c")
	w.ws.Apply()
	w.ws.Write(config(1)).Try("apply").ExpectError("w-1 could not be drained")
	// Nor is replacing it a teardown.
	w.ws.Try("apply", "-replace=pve_k8s_cluster.c").ExpectError("w-1 could not be drained")
	w.expectInService("w-0", "w-1")
}

func TestAClusterThatIsNotReadyIsNotTainted(t *testing.T) {
	w := start(t)
	w.k.Boot("here")
	const config = `resource "pve_k8s_cluster" "c" {
  name       = "test"
  node_names = ["here", "missing"]
  %s
}`
	testenv.ExpectTimeout(func(limit time.Duration) *testenv.Result {
		return w.ws.Writef(config, testenv.Timeout("create", limit)).Try("apply")
	}, "did not become Ready", "missing had not registered")
	w.k.Boot("missing")
	w.ws.Writef(config, "").Plan().ExpectActions(map[string]string{"pve_k8s_cluster.c": "create"})
	w.ws.Apply()
	w.ws.ExpectEmptyPlan()
}

func TestAnUnreachableAPIServerIsExcusedOnlyByControlPlanesThatAreOff(t *testing.T) {
	w := start(t)
	w.direct.Drain.Timeout = time.Second
	w.direct.Want(planeSpecs(1), workerSpecs(3)).Apply()
	w.connect(strings.ReplaceAll(w.k.Kubeconfig, w.k.Config.Host, "https://"+reserved.Address(t)))
	w.direct.Want(planeSpecs(1), workerSpecs(2)).TryApply().ExpectError("cannot be reached", "PVE_FORCE_REMOVAL=w-2")
	expect.Equal(t, "w-2", w.API.VMNamed("w-2").Status, "running")

	w.API.Power(w.API.VMNamed("cp-0").ID, "stop")
	w.direct.Target("w-2").TryDestroy().ExpectError("Cannot tell whether w-2 has local volumes", "drain.delete_local_volumes = true")
	expect.Equal(t, "w-2", w.API.VMNamed("w-2").Status, "running")
	w.direct.Drain.DeleteLocalVolumes = true
	w.direct.Want(planeSpecs(1, stopped), workerSpecs(3)).Apply()
	w.direct.Target("w-2").Destroy().ExpectWarning("all of its control planes are off")
	// The workers that outlive it remember that the control plane was ours.
	w.direct.Target("cp-0").Destroy()
	w.direct.Destroy()
	expect.Same(t, "the VMs", w.API.VMNames())
}

func TestAWholeClusterIsDestroyedWithoutADeclaredTeardown(t *testing.T) {
	w := start(t)
	w.ws.Write(controlPlanes(3) + workers(12)).Apply()
	w.k.Deployment("web", 3)
	w.ws.Destroy()
	expect.Same(t, "the Nodes and VMs", append(w.k.NodeNames(), w.API.VMNames()...))
}
