package kubernetes

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/reserved"
)

func TestManifestsComeBeforeTheNodesAndAreNeverUninstalled(t *testing.T) {
	w := startCluster(t)
	source, downloads := serve(t, configMap("cni", "stock")+"\n---\n"+configMap("sample", "x"))
	remote := "cni = { " + source + `, replace = { stock = "ours" }, omit = ["ConfigMap/sample"] }` + "\n"
	const nodes = `node_names = ["w-1"]`
	w.write(remote+inline("own", configMap("own", "a")), nodes).Plan()
	w.expect("downloads for a plan", downloads.Load(), 0)
	apply := w.ws.Start("apply")
	await.For(t, "the CNI", func() bool { return w.setting("cni") == "ours" })
	w.Boot("w-1")
	apply.Wait().ExpectSuccess().ExpectNoWarnings()
	w.expect("the omitted object", w.setting("sample"), "")

	configMaps := w.Client.CoreV1().ConfigMaps("default")
	orPanic(configMaps.Patch(t.Context(), "own", types.MergePatchType, []byte(`{"data":{"k":"z","theirs":"kept"}}`), metav1.PatchOptions{FieldManager: "helm"}))
	w.write(remote+inline("own", configMap("own", "b")), nodes).Apply().ExpectWarning("ConfigMap own were overwritten", `"helm"`)
	w.expect("the data", orPanic(configMaps.Get(t.Context(), "own", metav1.GetOptions{})).Data, "map[k:b theirs:kept]")
	w.ws.ExpectEmptyPlan()
	w.expect("downloads, of which the first failed", downloads.Load(), 2)

	w.ok(configMaps.Delete(t.Context(), "cni", metav1.DeleteOptions{}))
	if text := w.ws.Plan().ExpectActions(map[string]string{clusterAddress: "update"}).Text(); !strings.Contains(text, "ConfigMap cni is missing") {
		t.Errorf("the plan does not say what is missing:\n%s", text)
	}
	w.write(remote, nodes).Apply()
	w.ws.Destroy()
	w.expect("what is left", w.setting("cni")+w.setting("own"), "oursb")
}

func TestAClusterWhoseCNIComesLaterWaitsOnlyForRegistration(t *testing.T) {
	w := startCluster(t)
	orPanic(w.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w-1"}}, metav1.CreateOptions{}))
	const nodes = `node_names = ["w-1"]`
	testenv.ExpectTimeout(func(limit time.Duration) *testenv.Result {
		return w.write("", nodes, testenv.Timeout("create", limit)).Try("apply")
	}, "w-1 was not Ready", `wait_for = "registered"`)
	w.write("", nodes, `wait_for = "registered"`).Apply()
}

func TestAResourceThatOnlyAppliesManifestsDeclaresNoTeardown(t *testing.T) {
	w := startCluster(t)
	orPanic(w.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w-1"}}, metav1.CreateOptions{}))
	w.write(inline("own", configMap("own", "a")), "teardown = false").Apply()
	w.ws.Destroy().ExpectNoWarnings()
	w.expect("the Node's annotations", strings.Contains(fmt.Sprint(w.Node("w-1").Annotations), "teardown"), false)
	w.write("").Apply()
	w.ws.Destroy().ExpectWarning("torn down")
	w.expect("the Node's annotations", strings.Contains(fmt.Sprint(w.Node("w-1").Annotations), "teardown"), true)
}

func TestAClusterThatIsDownBlocksNoPlan(t *testing.T) {
	w := startCluster(t)
	w.write(inline("own", configMap("own", "a"))).Apply()
	w.ws.WriteFile("provider.tf", fmt.Sprintf("provider \"pve\" {\nkubernetes = { server = \"https://%s\" }\n}\n", reserved.Address(t)))
	w.ws.ExpectEmptyPlan()
	w.write(inline("own", configMap("own", "b"))).Plan().ExpectActions(map[string]string{clusterAddress: "update"})
}

func TestAStateFromBeforeManifestsOpensWithAnEmptyPlan(t *testing.T) {
	w := startCluster(t)
	w.ws.Write(`resource "pve_k8s_cluster" "c" { name = "test" }`).WriteFile("terraform.tfstate", `{"version": 4, "serial": 1, "lineage": "a", "resources": [{
		"mode": "managed", "type": "pve_k8s_cluster", "name": "c", "provider": "provider[\"`+testenv.ProviderAddress+`\"]",
		"instances": [{"schema_version": 0, "attributes": {"name": "test", "kubernetes": null, "node_names": null, "kubeconfig": "old", "timeouts": null},
			"sensitive_attributes": [[{"type": "get_attr", "value": "kubeconfig"}]]}]}]}`)
	w.ws.ExpectEmptyPlan()
}

func TestBadManifestsNameTheirEntryAndKeepItsSecrets(t *testing.T) {
	w := startCluster(t)
	source, _ := serve(t, configMap("a", "b"))
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: hunter2}, "
	expectRefusals := func(command string, cases map[string]string) {
		var config string
		labels := map[string]string{}
		for want, entry := range cases {
			labels[want] = fmt.Sprint("case", len(labels))
			config += fmt.Sprintf("resource \"pve_k8s_cluster\" %q {\nname = \"test\"\nmanifests = {\n%s}\n}\n", labels[want], entry)
		}
		result := w.ws.Write(config).Try(command)
		for want, label := range labels {
			result.ExpectError(label, `manifests["bad"]`, want)
		}
		for _, d := range result.Errors {
			expect.Lacks(t, "an error", d.Summary+d.Detail, "hunter2")
		}
	}
	expectRefusals("plan", map[string]string{
		"not valid YAML": inline("bad", secret),
		"not a checksum": `bad = { url = "http://127.0.0.1/", checksum = "latest" }` + "\n",
	})
	expectRefusals("apply", map[string]string{
		"is not the pinned file":          "bad = { " + strings.Split(source, "checksum")[0] + `checksum = "` + strings.Repeat("0", 64) + "\" }\n",
		"Correct that field":              inline("bad", secret+"type: [hunter2]}"),
		"Correct its apiVersion and kind": inline("bad", "{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: d}}"),
	})
	w.expect("the object of the wrong checksum", w.setting("a"), "")
}

func TestOnlyOurOwnStorageClassIsMadeAnew(t *testing.T) {
	w := startCluster(t)
	class := func(name, fields string) string {
		return inline("class", fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: test, %s}", name, fields))
	}
	classes := w.Client.StorageV1().StorageClasses()
	w.write(class("fast", "parameters: {fs: ext4}")).Apply()
	w.write(class("fast", "reclaimPolicy: Never")).Try("apply").ExpectError("StorageClass fast could not be applied", "Never")
	theirs := orPanic(classes.Get(t.Context(), "fast", metav1.GetOptions{}))
	// The failed apply might have changed other objects, so going back is a change too.
	w.write(class("fast", "parameters: {fs: ext4}")).Plan().ExpectActions(map[string]string{clusterAddress: "update"})
	w.write(class("fast", "parameters: {fs: xfs}")).Apply().ExpectWarning("made anew")
	w.expect("the parameters", orPanic(classes.Get(t.Context(), "fast", metav1.GetOptions{})).Parameters, "map[fs:xfs]")

	theirs.ObjectMeta = metav1.ObjectMeta{Name: "theirs"}
	orPanic(classes.Create(t.Context(), theirs, metav1.CreateOptions{}))
	w.write(class("theirs", "parameters: {fs: xfs}")).Try("apply").ExpectError("delete the object with kubectl")
	w.expect("their parameters", orPanic(classes.Get(t.Context(), "theirs", metav1.GetOptions{})).Parameters, "map[fs:ext4]")
}
