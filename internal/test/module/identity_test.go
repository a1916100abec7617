package module

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const (
	acceptVariable = "PVE_ACCEPT_PROXMOX"
	stateFile      = "terraform.tfstate"
	secretsAddress = "module.cluster.pve_k8s_secrets.this[0]"
)

// smallCluster writes a call with one control plane, which finds its kubeconfig in the workspace.
func (w *world) smallCluster(workers int, edits ...string) *testenv.Workspace {
	return w.ws.Write(call(append([]string{staticCluster, w.loopback(), `kubernetes = { config_path = "kubeconfig" }`,
		`control_plane = { count = 1 }`, fmt.Sprintf(`worker_pools = { a = { count = %d, address_block = 1 } }`, workers)}, edits...)...))
}

func (w *world) useKubeconfigOf(owner *world) {
	text, err := os.ReadFile(owner.KubeconfigFile())
	expect.NoError(w.t, err)
	w.ws.WriteFile("kubeconfig", string(text))
}

func (w *world) useProxmox(sim *testenv.Sim) { maps.Copy(w.ws.Env, withoutKubeconfig(sim.Env())) }

func withoutKubeconfig(env map[string]string) map[string]string {
	delete(env, "PVE_KUBECONFIG")
	return env
}

// recordProxmox rewrites which Proxmox the state belongs to. With none, it is as 0.1.0 wrote it.
func (w *world) recordProxmox(identity string) {
	private := regexp.MustCompile(`"private": ?"[^"]+"`)
	w.ws.WriteFile(stateFile, private.ReplaceAllStringFunc(w.ws.ReadFile(stateFile), func(field string) string {
		var stored struct{ Private []byte }
		var keys map[string]json.RawMessage
		expect.NoError(w.t, json.Unmarshal([]byte("{"+field+"}"), &stored))
		expect.NoError(w.t, json.Unmarshal(stored.Private, &keys))
		if _, has := keys["proxmox"]; has && identity != "" {
			keys["proxmox"], _ = json.Marshal(fmt.Appendf(nil, "%q", identity))
		} else {
			delete(keys, "proxmox")
		}
		text, _ := json.Marshal(keys)
		text, _ = json.Marshal(text)
		return `"private":` + string(text)
	}))
}

// acceptProxmox takes the way out that the plan's error gives.
func (w *world) acceptProxmox() *testenv.Workspace {
	refusal := w.ws.Try("plan").ExpectError("not the Proxmox that the state belongs to")
	w.ws.Env[acceptVariable] = regexp.MustCompile(acceptVariable + `=(\w+)`).FindStringSubmatch(refusal.String())[1]
	return w.ws
}

// kubernetesFacts is what a run could change in a cluster that it took for its own.
func (w *world) kubernetesFacts() string {
	var facts []string
	for _, name := range w.k.NodeNames() {
		node := w.k.Node(name)
		facts = append(facts, fmt.Sprint(name, node.UID, node.Spec.Unschedulable, node.Annotations))
	}
	secrets, err := w.k.Client.CoreV1().Secrets("kube-system").List(w.t.Context(), metav1.ListOptions{})
	expect.NoError(w.t, err)
	for _, secret := range secrets.Items {
		facts = append(facts, secret.Name+" "+secret.ResourceVersion)
	}
	return strings.Join(facts, "\n")
}

const haTokenAndTeardown = `
resource "pve_ha_group" "this" {
	name   = "prod-cp"
	vm_ids = [pve_k8s_node_vm.control_plane.vm_id]
}
resource "pve_ccm_token" "this" {
	cluster    = "prod"
	pool       = pve_pool.this.name
	kubernetes = local.kubernetes
}
resource "pve_k8s_teardown" "this" {
	cluster    = "prod"
	cluster_id = local.cluster_id
	kubernetes = local.kubernetes
}
`

// expectOneClusterID wants the module to give its id to every resource that tells its own cluster from another by it.
func (w *world) expectOneClusterID() {
	id := w.ws.Resource("module.cluster.terraform_data.fixed").Get("id").String()
	for address, instance := range w.ws.State() {
		if regexp.MustCompile(`\.pve_k8s_(node_vm|cluster|teardown)\.`).MatchString(address) {
			expect.Equal(w.t, "the cluster_id of "+address, instance.Get("cluster_id").String(), id)
		}
	}
}

func TestAnotherProxmoxOrClusterIsLeftAloneAndNothingIsForgotten(t *testing.T) {
	t.Parallel()
	w, twin := start(t), start(t)
	write := func(each *world, r resources) *testenv.Workspace {
		r.blocks = haTokenAndTeardown
		return each.writeResources(r)
	}
	for _, each := range []*world{w, twin} {
		each.useKubeconfigOf(each)
		write(each, resources{workers: 1}).Apply()
	}
	state, ours, theirs := w.ws.ReadFile(stateFile), w.kubernetesFacts(), twin.kubernetesFacts()
	addresses := w.ws.Addresses()

	w.useProxmox(twin.Sim)
	writes := twin.WritesDuring(func() {
		w.ws.Try("destroy").ExpectError("not the Proxmox that the state belongs to")
		w.ws.Try("destroy", "-refresh=false").ExpectError("not the Proxmox that the state belongs to")
		w.recordProxmox("")
		w.ws.Try("destroy").ExpectError("may not be the one that the state belongs to")
		w.ws.Try("destroy", "-refresh=false").ExpectError("may not be the one that the state belongs to")
	})
	expect.Equal(t, "writes to the other Proxmox", len(writes), 0)
	expect.Same(t, "the state", w.ws.Addresses(), addresses...)
	expect.Equal(t, "our Nodes", w.kubernetesFacts(), ours)

	// In its own Proxmox the state without a record finds proof, so a deleted VM is made again.
	w.useProxmox(w.Sim)
	vm := w.API.VMNamed("prod-a-1")
	w.API.Power(vm.ID, "stop")
	w.API.Do("DELETE", vm.Path())
	expect.NoError(t, w.k.Client.CoreV1().Nodes().Delete(t.Context(), "prod-a-1", metav1.DeleteOptions{}))
	boots, _ := w.during(func() { w.ws.Apply() })
	expect.Same(t, "boots", boots, "prod-a-1")

	// After a new CA, accepting it once is enough.
	w.recordProxmox("0123456789abcdef")
	w.acceptProxmox().Apply("-refresh-only")
	delete(w.ws.Env, acceptVariable)

	w.useKubeconfigOf(twin)
	_, stops := w.during(func() {
		write(w, resources{}).Try("apply").ExpectError("The kubeconfig of prod-a-1 is another cluster's")
		write(w, resources{workers: 1, secrets: `token_rotation = "2"`}).Try("apply").ExpectError("The kubeconfig of prod is another cluster's")
		write(w, resources{workers: 1, controlPlane: `cores = 7`, nodes: `rollout = { reboot = true }`}).Try("apply").
			ExpectError("The kubeconfig of prod-cp-1 is another cluster's")
	})
	expect.Same(t, "stops", stops)
	write(w, resources{workers: 1}).Destroy().ExpectWarning("was not retired")
	expect.Equal(t, "the other cluster", twin.kubernetesFacts(), theirs)

	// A Proxmox that was reinstalled has nothing, and another CA.
	w.ws.WriteFile(stateFile, state)
	w.useKubeconfigOf(w)
	w.useProxmox(testenv.Start(t))
	w.acceptProxmox().Destroy()
	expect.Same(t, "the state", w.ws.Addresses())
}

// The teardowns past a budget in life_test.go and examples_test.go are OpenTofu's, so this one is Terraform's.
func TestOnlyAWholeDestroyIsATeardownAndANamesakeIsNoPartOfIt(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.Workspace(t).Write(`resource "pve_k8s_node_vm" "namesake" {
		cluster    = "prod"
		cluster_id = "another"
		name       = "old-cp-1"
		role       = "control-plane"
		template   = "ubuntu-shared"
		started    = false
	}`).Apply()
	mark, before := w.API.VMNamed("old-cp-1").Config["description"], inventory(w.Sim)
	w.create(lone, pools(`a = { count = 4, address_block = 1 }`), `drain = { timeout = "1s" }`)
	w.expectOneClusterID()
	expect.Equal(t, "the control plane starts a cluster of its own", w.initialised("prod-cp-1"), true)

	w.ws.Using(testenv.Tofu).Destroy("-target=" + worker("prod-a-4"))
	w.ws.Using(testenv.Terraform).Destroy("-target=" + worker("prod-a-3"))
	w.k.Deployment("db", 4)
	w.k.Budget("db", 4)
	w.ws.UnderEachCLI(func() {
		w.ws.Try("destroy", "-target="+worker("prod-a-2")).ExpectError("prod-a-2 could not be drained")
		expect.Equal(t, "a teardown is noted", strings.Contains(w.API.VMNamed("prod-a-1").Config["description"]+w.kubernetesFacts(), "teardown"), false)
	})

	remove := w.Inject(pvesim.Fault{Path: "shutdown$", Status: 500, Message: "not now"})
	w.ws.Try("destroy").ExpectError("not now")
	remove()
	w.ws.Destroy()
	expect.Same(t, "what Proxmox holds", inventory(w.Sim), before...)
	expect.Equal(t, "the namesake's mark", w.API.VMNamed("old-cp-1").Config["description"], mark)
}

func TestACustomClusterGetsNoCredentialsAndAnEditThatDropsItsTeardownDeclaresNone(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.useKubeconfigOf(w)
	custom := []string{lone, `distribution = "custom"`, `kubernetes_version = null`, `etcd = null`,
		`user_data = "#!/bin/sh\ntrue\n"`, `network = { bridge = "vmbr0" }`, pools(`a = { count = 1 }`)}
	w.smallCluster(1, custom...).AddModule().Run("get")
	created := fmt.Sprint(w.ws.Apply().Actions)
	expect.Contains(t, "the first plan", created, worker("prod-a-1"))
	result := w.smallCluster(1, append(custom, `kubernetes = null`)...).Apply()
	for _, kind := range []string{"pve_k8s_secrets", "pve_ccm_token", "pve_csi_token", "pve_k8s_cluster.join_token"} {
		expect.Lacks(t, "the plans", fmt.Sprint(created, result.Actions), kind)
	}
	expect.Lacks(t, "the state without kubernetes", fmt.Sprint(w.ws.Addresses()), "pve_k8s_cluster")
	expect.Equal(t, "what happens to the teardown", result.Actions["module.cluster.pve_k8s_teardown.this[0]"], "delete")
	expect.Lacks(t, "the marks and the Nodes", w.API.VMNamed("prod-a-1").Config["description"]+w.kubernetesFacts(), "teardown")
}

func TestARunningClusterGetsNoNewCAs(t *testing.T) {
	t.Parallel()
	const refusal = "New CAs would lock out the running cluster prod"
	w := start(t)
	w.API.Do("POST", "/pools", "poolid=mine")
	with := func(edits ...string) *testenv.Workspace {
		return w.smallCluster(0, append([]string{lone, `pool = "mine"`, `ccm = { enabled = false }`}, edits...)...)
	}
	w.useKubeconfigOf(w)
	with().AddModule().Run("get")

	// A first apply that is killed before it has saved any state loses the cluster's id too.
	asked, release := make(chan struct{}), make(chan struct{})
	w.Inject(pvesim.Fault{Path: "status/start$", Times: 1, Before: func() { close(asked) }, Hold: release, Status: 500})
	killed := w.ws.Start("apply")
	select {
	case <-asked:
	case <-killed.Done():
		t.Fatal(killed.Wait())
	}
	killed.Kill()
	killed.Wait()
	close(release)
	unfinished := w.API.VMNamed("prod-cp-1").ID
	expect.NoError(t, os.RemoveAll(filepath.Join(w.ws.Dir, stateFile)))
	w.ws.Apply()
	expect.Equal(t, "the resumed VM", w.API.VMNamed("prod-cp-1").ID, unfinished)
	bundle := w.ws.Resource(secretsAddress).Get("bundle").String()

	with(`distribution = "k3s"`).Try("plan").ExpectError("distribution cannot change")
	with().Run("taint", secretsAddress)
	w.ws.Try("plan").ExpectError(refusal, "untaint")
	w.ws.Try("apply", "-target="+secretsAddress).ExpectError(refusal)
	w.ws.Run("untaint", secretsAddress)
	expect.Equal(t, "the CAs are kept", w.ws.Resource(secretsAddress).Get("bundle").String() == bundle, true)

	w.ws.Run("state", "rm", secretsAddress)
	w.ws.Try("plan").ExpectError(refusal, "import")
	w.ws.WriteFile("bundle", bundle)
	w.ws.Import(secretsAddress, "bundle")
	w.ws.Apply()
	expect.Equal(t, "the CAs are back", w.ws.Resource(secretsAddress).Get("bundle").String() == bundle, true)

	state := w.ws.ReadFile(stateFile)
	expect.NoError(t, os.Remove(filepath.Join(w.ws.Dir, stateFile)))
	w.ws.Try("plan").ExpectError(refusal)
	w.ws.WriteFile(stateFile, state)

	w.ws.Run("taint", secretsAddress)
	with(`distribution = "k3s"`).Destroy()
	w.ws.Apply()
}
