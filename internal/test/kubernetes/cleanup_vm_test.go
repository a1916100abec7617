package kubernetes

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

const foreignID, sharedTemplate = 500, 9001

type vmRig struct {
	*testenv.Sim
	t *testing.T
	k *kubeenv.Cluster
}

func startVMs(t *testing.T) vmRig {
	k := kubeenv.Start(t)
	return vmRig{testenv.Start(t, testenv.WithKubernetes(k)), t, k}
}

// foreignVM boots w-1 as another provider would, and returns its UUID.
func (w vmRig) foreignVM() string {
	uuid := w.API.Clone(sharedTemplate, foreignID, "w-1").Option("smbios1", "uuid")
	w.API.Power(foreignID, "start")
	w.awaitNodeOf(uuid)
	return uuid
}

func (w vmRig) awaitNodeOf(uuid string) {
	await.For(w.t, "the VM's Node", func() bool { return w.k.Ready("w-1") && w.k.Node("w-1").Status.NodeInfo.SystemUUID == uuid })
}

func (w vmRig) wantStatus(name, want string) {
	w.t.Helper()
	if got := w.API.VMNamed(name).Status; got != want {
		w.t.Fatalf("VM %s is %s, want %s", name, got, want)
	}
}

func foreignCleanup(uuid string, more ...string) string {
	return cleanup(append(more, `node_name = "w-1"`, fmt.Sprint("vm_id = ", foreignID), fmt.Sprintf("vm_uuid = %q", uuid))...)
}

func TestAForeignVMRunsUntilItsNodeIsDrained(t *testing.T) {
	t.Parallel()
	w := startVMs(t)
	uuid := w.foreignVM()
	w.k.Deployment("db", 1)
	w.k.Budget("db", 1)
	ws := reattach.Provider(t, w.Workspace(t)).Write(foreignCleanup(uuid, `drain = { timeout = "200ms" }`))
	if writes := w.WritesDuring(func() { ws.Apply() }); len(writes) > 0 {
		t.Errorf("creating wrote to Proxmox: %v", writes)
	}
	ws.Try("destroy").ExpectWarning("Node w-1 will be drained", "VM 500").ExpectError("PodDisruptionBudget default/db")
	wantInService(t, w.k, "w-1")
	w.wantStatus("w-1", "running")

	ws.Write(foreignCleanup(uuid, `drain = { timeout = "200ms", on_timeout = "force" }`)).Apply()
	w.API.Migrate(foreignID, "pve3")
	ws.Destroy().ExpectWarning("removed by force")
	wantGone(t, w.k, "w-1")
	w.wantStatus("w-1", "stopped")
}

func TestCorrectingTheNodesNameRetiresNothingAndTheNodeOfADeletedVMIsStillRemoved(t *testing.T) {
	t.Parallel()
	w := startVMs(t)
	config := foreignCleanup(w.foreignVM())
	ws := reattach.Provider(t, w.Workspace(t)).Write(strings.Replace(config, `"w-1"`, `"w-typo"`, 1))
	ws.Apply()
	expect.Equal(t, "the action", ws.Write(config).Apply().Actions[cleanupAddress], "update")
	wantInService(t, w.k, "w-1")

	w.k.Deployment("web", 1)
	w.API.DeleteVM(foreignID)
	ws.Destroy()
	wantGone(t, w.k, "w-1")
}

func TestASuccessorWithTheSameIDAndNameIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := startVMs(t)
	ws := reattach.Provider(t, w.Workspace(t)).Write(foreignCleanup(w.foreignVM()))
	ws.Apply()
	w.API.DeleteVM(foreignID)
	result := ws.Write(foreignCleanup(w.foreignVM())).Apply().ExpectWarning("Node w-1 was left alone")
	expect.Equal(t, "the action", result.Actions[cleanupAddress], "replace")
	wantInService(t, w.k, "w-1")
	w.wantStatus("w-1", "running")
}

func TestImportingAndNamingTheVMNeverDrain(t *testing.T) {
	t.Parallel()
	w := startVMs(t)
	uuid := w.foreignVM()
	ws := reattach.Provider(t, w.Workspace(t)).Write(foreignCleanup(uuid))
	ws.Import(cleanupAddress, "w-1")
	ws.Apply().ExpectNoWarnings()
	wantInService(t, w.k, "w-1")

	ws = reattach.Provider(t, w.Workspace(t)).Write(foreignCleanup(uuid))
	ws.Import(cleanupAddress, fmt.Sprintf("w-1/%d/%s", foreignID, uuid))
	ws.ExpectEmptyPlan()
	ws.Write(cleanup(`node_name = "w-1"`)).Apply().ExpectNoWarnings()
	wantInService(t, w.k, "w-1")

	ws.Destroy()
	wantGone(t, w.k, "w-1")
	w.wantStatus("w-1", "running")
}

// nodeVMs takes the number of VMs, and the cleanups' `kubernetes`.
const nodeVMs = `
resource "pve_k8s_node_vm" "node" {
  count    = %d
  cluster  = "prod"
  name     = "w-${count.index}"
  template = "ubuntu-shared"
}

resource "pve_kubernetes_node_cleanup" "node" {
  count      = length(pve_k8s_node_vm.node)
  node_name  = pve_k8s_node_vm.node[count.index].name
  vm_id      = pve_k8s_node_vm.node[count.index].vm_id
  vm_uuid    = pve_k8s_node_vm.node[count.index].uuid
  kubernetes = %s
}`

func TestOurVMWithoutKubernetesAccessIsRetiredByItsCleanup(t *testing.T) {
	t.Parallel()
	w := startVMs(t)
	ws := reattach.Provider(t, w.Workspace(t)).Using(testenv.Terraform)
	delete(ws.Env, "PVE_KUBECONFIG")
	access := fmt.Sprintf("{ config_path = %q }", w.k.KubeconfigFile())
	ws.Writef(nodeVMs, 2, access).Apply()
	w.k.AwaitReady("w-0", "w-1")
	w.k.Deployment("web", 2)
	w.k.Budget("web", 1)

	ws.Writef(nodeVMs, 1, access).Apply().ExpectWarning("Node w-1 will be drained")
	wantGone(t, w.k, "w-1")
	wantInService(t, w.k, "w-0")
	if vms, pods := w.API.VMNames(), w.k.PodsByNode("web"); !slices.Equal(vms, []string{"w-0"}) || pods["w-1"] > 0 {
		t.Errorf("VMs: %v, pods: %v", vms, pods)
	}
}

func TestDestroyingOneSelfRetiringVMLeavesTheOtherNodesAlone(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		w := startVMs(t)
		ws := reattach.Provider(t, w.Workspace(t)).Using(cli).Writef(nodeVMs, 3, "null")
		ws.Apply()
		w.k.AwaitReady("w-0", "w-1", "w-2")

		result := ws.Destroy("-target=pve_k8s_node_vm.node[1]")
		if result.Actions[cleanupAddress+"[0]"] != "delete" {
			t.Fatalf("the sibling's cleanup was not destroyed, so this proves nothing: %v", result.Actions)
		}
		if strings.Contains(result.String(), "Node w-0") {
			t.Errorf("a node that stays was announced: %s", result)
		}
		wantGone(t, w.k, "w-1")
		wantInService(t, w.k, "w-0", "w-2")
		expect.Same(t, "the VMs", w.API.VMNames(), "w-0", "w-2")
		w.wantStatus("w-0", "running")
		w.wantStatus("w-2", "running")
	})
}

func TestTheNodeOfAVMOnADeadHostGoesOnlyByForce(t *testing.T) {
	t.Parallel()
	w := startVMs(t)
	ws := reattach.Provider(t, w.Workspace(t)).Write(foreignCleanup(w.foreignVM()))
	ws.Apply()
	w.API.Migrate(foreignID, "pve3")
	w.TakeDown("pve3")
	ws.ExpectEmptyPlan()
	ws.Try("destroy").ExpectError("is down", "PVE_FORCE_REMOVAL=w-1")
	if w.k.Node("w-1") == nil {
		t.Fatal("the Node went without force")
	}

	ws.Env["PVE_FORCE_REMOVAL"] = "w-1"
	ws.Destroy()
	wantGone(t, w.k, "w-1")
}
