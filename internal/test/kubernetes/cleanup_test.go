package kubernetes

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
	"terraform-provider-pve/internal/test/testenv/reserved"
)

const (
	cleanupAddress = "pve_kubernetes_node_cleanup.node"
	someUUID       = "5f0c6f1e-8a53-4d0b-9c41-2b7e0d6a9f13"
)

func cleanup(attributes ...string) string {
	return "resource \"pve_kubernetes_node_cleanup\" \"node\" {\n" + strings.Join(attributes, "\n") + "\n}\n"
}

// withoutProxmox is a workspace that knows only the cluster.
func withoutProxmox(t *testing.T, k *kubeenv.Cluster) *testenv.Workspace {
	ws := reattach.Provider(t, testenv.NewWorkspace(t))
	ws.Env["PVE_KUBECONFIG"] = k.KubeconfigFile()
	return ws
}

func wantInService(t *testing.T, k *kubeenv.Cluster, names ...string) {
	t.Helper()
	for _, name := range names {
		if node := k.Node(name); node == nil || node.Spec.Unschedulable || !k.Ready(name) {
			t.Fatalf("Node %s is gone, cordoned or down", name)
		}
	}
}

func wantGone(t *testing.T, k *kubeenv.Cluster, name string) {
	t.Helper()
	if k.Node(name) != nil {
		t.Fatalf("Node %s is still there", name)
	}
}

func TestAMachineOutsideProxmoxIsDrainedWithAKubeconfigUnknownAtPlan(t *testing.T) {
	t.Parallel()
	k := kubeenv.Start(t)
	ws := testenv.NewWorkspace(t).Using(testenv.Terraform)
	ws.Env["TF_LOG"], ws.Env["TF_LOG_PATH"] = "TRACE", "trace.log"
	ws.WriteFile("kubeconfig", k.Kubeconfig)
	ws.WriteFile("source.tf", `resource "terraform_data" "talos" { input = "kubeconfig" }`)
	ws.Write(cleanup(`node_name = "W-1"`, `kubernetes = { kubeconfig = filebase64(terraform_data.talos.output) }`)).Apply().ExpectNoWarnings()

	k.Boot("w-1") // After the create, as when the VM is slower than Terraform.
	k.Deployment("web", 2)
	k.Boot("w-2")
	ws.ExpectEmptyPlan().ExpectNoWarnings()
	ws.Write("").Apply().ExpectWarning("Node w-1 will be drained and deleted").ExpectWarning("Node w-1 may register again")
	wantGone(t, k, "w-1")
	if pods := k.PodsByNode("web"); pods["w-1"] > 0 {
		t.Errorf("pods were left behind: %v", pods)
	}

	log := ws.ReadFile("trace.log")
	key := regexp.MustCompile(`client-key-data"?: "?([\w+/]{60})`).FindStringSubmatch(k.Kubeconfig)[1]
	if encoded := base64.StdEncoding.EncodeToString([]byte(k.Kubeconfig)); strings.Contains(log, key) || strings.Contains(log, encoded[:60]) {
		t.Error("the log holds the kubeconfig")
	}
	if !strings.Contains(log, "Evicting the Node's pods") {
		t.Error("the log shows no progress")
	}
}

func TestASuccessorsNodeIsNeverDeleted(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		k := kubeenv.Start(t)
		ws := withoutProxmox(t, k).Using(cli).Write(cleanup(`node_name = "w-1"`))
		ws.Apply()
		old := k.Boot("w-1")
		ws.Apply() // Its refresh sees the Node for the first time.
		k.Stop(old)
		k.Boot("w-1")

		ws.Apply("-replace=" + cleanupAddress).ExpectWarning("Node w-1 is now another machine").ExpectWarning("Node w-1 was left alone")
		wantInService(t, k, "w-1")
		ws.Destroy("-refresh=false")
		wantGone(t, k, "w-1")
	})
}

func TestRenamingRetiresTheOldNodeAndOtherEditsNothing(t *testing.T) {
	t.Parallel()
	k := kubeenv.Start(t)
	k.Boot("w-1")
	k.Boot("w-2")
	ws := withoutProxmox(t, k).Write(cleanup(`node_name = "w-1"`))
	ws.Apply()
	ws.Write(cleanup(`node_name = "W-1"`, `drain = { timeout = "5m" }`, fmt.Sprintf(`kubernetes = { config_path = %q }`, k.KubeconfigFile())))
	ws.Apply().ExpectNoWarnings()
	ws.ExpectEmptyPlan()
	wantInService(t, k, "w-1")

	ws.Write(cleanup(`node_name = "w-2"`))
	ws.Plan().ExpectActions(map[string]string{cleanupAddress: "replace"}).ExpectWarning("Node w-1 will be drained")
	ws.Apply(testenv.PlanFile)
	wantGone(t, k, "w-1")
	wantInService(t, k, "w-2")
}

func TestCtrlCDuringADrainUncordonsAndKeepsTheResource(t *testing.T) {
	t.Parallel()
	k := kubeenv.Start(t)
	k.Boot("w-1")
	k.Deployment("db", 1)
	k.Budget("db", 1)
	ws := withoutProxmox(t, k).Write(cleanup(`node_name = "w-1"`))
	ws.Apply()
	destroy := ws.Start("destroy")
	await.For(t, "the cordon", func() bool { return k.Node("w-1").Spec.Unschedulable })
	destroy.Interrupt()
	destroy.Wait().ExpectError("the node w-1", "interrupted")
	wantInService(t, k, "w-1")
	ws.Resource(cleanupAddress)
}

func TestAnUnreachableClusterStopsOnlyTheDestroy(t *testing.T) {
	t.Parallel()
	closed := "http://" + reserved.Address(t)
	ws := reattach.Provider(t, testenv.NewWorkspace(t))
	ws.Write(cleanup(`node_name = "w-1"`, `drain = { timeout = "100ms" }`, `kubernetes = { config_path = "kubeconfig" }`))
	ws.Apply().ExpectWarning("fine if this apply writes the file")
	ws.WriteFile("kubeconfig", fmt.Sprintf("{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}]}", closed))
	ws.ExpectEmptyPlan().ExpectNoWarnings()
	ws.Try("destroy").ExpectError("cannot be reached", closed, "PVE_FORCE_REMOVAL=w-1")
	ws.Env["PVE_FORCE_REMOVAL"] = "w-1"
	ws.Destroy().ExpectWarning("Node w-1 may still be registered")
}

func TestACleanupsBadInputFailsAtPlan(t *testing.T) {
	t.Parallel()
	const name = `node_name = "w-1"`
	cases := []struct{ attributes, want string }{
		{`node_name = "w 1"`, "kubectl get nodes"},
		{name + "\nvm_id = 120", `"vm_uuid" must be specified`},
		{name + "\nvm_uuid = \"" + someUUID + `"`, `"vm_id" must be specified`},
		{name + "\nvm_id = 120\nvm_uuid = \"120\"", "qm config"},
		{name + "\ndrain = { timeout = 600 }", "with its unit"},
		{name + "\ndrain = { on_timeout = \"skip\" }", `"force"`},
		{name + "\nkubernetes = { context = \"prod\" }", "config_path"},
		{name + "\nkubernetes = { kubeconfig = \"~/.kube/config\" }", "use config_path"},
	}
	var config strings.Builder
	for i, tc := range cases {
		fmt.Fprintf(&config, "resource \"pve_kubernetes_node_cleanup\" \"case%d\" {\n%s\n}\n", i, tc.attributes)
	}
	ws := testenv.NewWorkspace(t)
	result := ws.Write(config.String()).Try("plan")
	for i, tc := range cases {
		result.ExpectError(fmt.Sprint("case", i), tc.want)
	}

	ws.WriteFile("kubeconfig", "{clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}], contexts: [{name: c, context: {cluster: c}}]}")
	ws.Env["KUBECONFIG"] = "kubeconfig"
	ws.Write(cleanup(name)).Try("plan").ExpectError("no Kubernetes access", "PVE_KUBECONFIG")
	ws.Env["PVE_KUBECONFIG"] = "kubeconfig"
	ws.Write(cleanup(name, "vm_id = 120", `vm_uuid = "`+someUUID+`"`)).Try("plan").ExpectError("PVE_ENDPOINT")
	ws.Try("import", cleanupAddress, "w-1/120").ExpectError("NODE_NAME/VM_ID/VM_UUID")
}

func TestASuccessorIsLeftAloneAfterThePrivateStateIsLost(t *testing.T) {
	t.Parallel()
	k := kubeenv.Start(t)
	old := k.Boot("w-1")
	ws := withoutProxmox(t, k).Write(cleanup(`node_name = "w-1"`))
	ws.Apply()
	ws.WriteFile("terraform.tfstate", regexp.MustCompile(`"private": ?"[^"]*"`).ReplaceAllString(ws.ReadFile("terraform.tfstate"), `"private": ""`))
	k.Stop(old)
	k.Boot("w-1")

	ws.Destroy().ExpectWarning("Node w-1 was left alone")
	wantInService(t, k, "w-1")
}
