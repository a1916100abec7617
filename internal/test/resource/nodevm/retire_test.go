package nodevm_test

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

const registered = `wait_for = "node"`

// startCluster is start with a real Kubernetes that the VMs join.
func startCluster(t *testing.T, options ...testenv.Option) (*kubeenv.Cluster, *testenv.Sim, *testenv.Workspace) {
	t.Parallel()
	k := kubeenv.Start(t)
	sim := testenv.Start(t, append(options, testenv.WithKubernetes(k))...)
	return k, sim, sim.Workspace(t)
}

func TestABlockedDrainKeepsTheVMAndItsNode(t *testing.T) {
	k, sim, ws := startCluster(t)
	workers := func(count int) string { return group("w", count, shared, registered, `drain = { timeout = "1s" }`) }
	ws.Write(workers(2)).Apply()
	k.AwaitReady("w-0", "w-1")
	k.Deployment("db", 1, kubeenv.OnNode("w-1"))
	k.Budget("db", 1)

	ws.Write(workers(1)).Try("apply").ExpectWarning("Node w-1 will be drained").ExpectError("Node w-1 could not be drained", "default/db")
	expect.Equal(t, "the VM", sim.API.VMNamed("w-1").Status, "running")
	expect.Equal(t, "being cordoned", k.Node("w-1").Spec.Unschedulable, false)

	k.DeleteBudget("db")
	// A removal uses the timeout last applied, and a busy machine can take over a second to stop a pod.
	ws.Write(group("w", 2, shared, registered)).Apply()
	ws.Write(workers(1)).Apply()
	expect.Same(t, "the Nodes", k.NodeNames(), "w-0")
}

func TestDestroyingOneNodeByTargetLeavesTheRest(t *testing.T) {
	k, sim, ws := startCluster(t)
	ws.Write(group("w", 3, shared, registered) + `resource "pve_kubernetes_node_cleanup" "w" {
  count     = 3
  node_name = pve_k8s_node_vm.w[count.index].name
  vm_id     = pve_k8s_node_vm.w[count.index].vm_id
  vm_uuid   = pve_k8s_node_vm.w[count.index].uuid
}`).Apply()
	k.AwaitReady("w-0", "w-1", "w-2")
	ws.Destroy("-target=pve_k8s_node_vm.w[1]")
	expect.Same(t, "the Nodes", k.NodeNames(), "w-0", "w-2")
	expect.Same(t, "the VMs", sim.API.VMNames(), "w-0", "w-2")
	for _, name := range k.NodeNames() {
		expect.Equal(t, name+" being in service", k.Ready(name) && !k.Node(name).Spec.Unschedulable, true)
	}
}

func TestANodeThatIsGoneOrAnotherMachinesIsNoObstacle(t *testing.T) {
	k, sim, ws := startCluster(t)
	k.Boot("theirs")
	ws.Write(single(shared, `node_name = "theirs"`, `started = false`) + group("never", 1, shared, `started = false`)).Apply()
	ws.Destroy().ExpectWarning("Node theirs was left alone")
	expect.Same(t, "the VMs", sim.API.VMNames())
	expect.Equal(t, "the other machine's Node being in service", k.Ready("theirs") && !k.Node("theirs").Spec.Unschedulable, true)
}

func TestANodeRegisteredUnderAnotherNameIsStillDrained(t *testing.T) {
	k, sim, ws := startCluster(t)
	ws.Write(single(shared, `node_name = "n-1.example.test"`, `drain = { timeout = "1s" }`)).Apply()
	k.AwaitReady("n-1")
	k.Deployment("db", 1)
	k.Budget("db", 1)
	ws.Try("destroy").ExpectWarning("is registered as n-1").ExpectError("Node n-1 could not be drained")
	k.DeleteBudget("db")
	ws.Write(single(shared, `node_name = "n-1.example.test"`)).Apply() // Gives the pod time to stop.
	ws.Destroy()
	expect.Same(t, "the Nodes and VMs", append(k.NodeNames(), sim.API.VMNames()...))
}

func TestALostKubeconfigHasAWayOut(t *testing.T) {
	sim, ws := start(t)
	ws.Write(single(shared, static, `kubernetes = { config_path = "nope" }`)).Apply().ExpectWarning("cannot be retired without it")
	ws.Try("destroy").ExpectError("n-1 cannot be drained", "PVE_FORCE_REMOVAL=n-1")
	ws.Env["PVE_FORCE_REMOVAL"] = "n-1"
	ws.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames())
}
