package module

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/pvesim/kubesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// pinStandIns points the workspace's copy of the module at testdata/addons on loopback. Its edits stay.
func (w *world) pinStandIns() {
	server := httptest.NewServer(http.FileServer(http.Dir("testdata/addons")))
	w.t.Cleanup(server.Close)
	const file = "modules/cluster/pins.tf"
	pins := w.ws.ReadFile(file)
	for _, name := range []string{"cni", "ccm", "csi", "metallb"} {
		text, err := os.ReadFile("testdata/addons/" + name + ".yaml")
		expect.NoError(w.t, err)
		pin := regexp.MustCompile(`(?s)\b` + name + ` = \{.*?checksum = "[^"]*"`)
		pins = pin.ReplaceAllLiteralString(pins, fmt.Sprintf("%s = {\nurl = \"%s/%[1]s.yaml\"\nchecksum = \"sha256:%[3]x\"", name, server.URL, sha256.Sum256(text)))
	}
	if strings.Contains(pins, "https://") {
		w.t.Fatal("an add-on has no stand-in")
	}
	w.ws.WriteFile(file, pins)
}

// readyPods lists the Nodes on which the pods with that app label are Ready.
func (w *world) readyPods(app string) (nodes []string) {
	pods, err := w.k.Client.CoreV1().Pods(metav1.NamespaceAll).List(w.t.Context(), metav1.ListOptions{LabelSelector: "app=" + app})
	expect.NoError(w.t, err)
	for i := range pods.Items {
		if kubesim.PodReady(&pods.Items[i]) {
			nodes = append(nodes, pods.Items[i].Spec.NodeName)
		}
	}
	slices.Sort(nodes)
	return nodes
}

func TestEveryAddonRunsWhenEveryNodeIsTainted(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.k.PlayNoCNI()
	w.ws.AddModule()
	w.pinStandIns()
	w.ws.Write(call(staticCluster, w.loopback(), `install_addons = true`,
		network(`api_vip = "192.0.2.10", ingress_pool = ["192.0.2.240"]`),
		`control_plane = { count = 1, ha = false, taints = ["dedicated=control:NoSchedule"], `+
			`kubeadm_config = "kind: InitConfiguration\nnodeRegistration: {taints: [{key: '1', effect: NoExecute}]}" }`,
		pools(`gpu = { count = 1, address_block = 1, taints = ["gpu=yes:NoExecute"], labels = { tier = "gpu" } }`),
		`csi = { storages = { local-lvm = {} } }`)).Run("get")
	w.ws.Apply()

	everywhere, controlPlane := []string{"prod-cp-1", "prod-gpu-1"}, []string{"prod-cp-1"}
	for app, nodes := range map[string][]string{
		"flannel": everywhere, "csi-node": everywhere, "speaker": everywhere,
		"ccm": controlPlane, "csi-controller": controlPlane, "controller": controlPlane,
	} {
		await.For(t, fmt.Sprint(app, " to run on ", nodes), func() bool { return slices.Equal(w.readyPods(app), nodes) })
	}
	w.k.AwaitTaints("prod-cp-1", "1:NoExecute", "dedicated=control:NoSchedule", "node-role.kubernetes.io/control-plane:NoSchedule")
	w.k.AwaitTaints("prod-gpu-1", "gpu=yes:NoExecute")
	node := w.k.Node("prod-gpu-1")
	expect.Same(t, "what the worker registered with", []string{node.Labels["tier"], node.Status.NodeInfo.KubeletVersion, node.Spec.ProviderID},
		"gpu", "v1.34.3", w.ws.Resource(worker("prod-gpu-1")).Get("provider_id").String())
}

// Without a CNI no Node is Ready, so the gate sees every node as down throughout.
func TestK3sWithoutFlannelGivesItsKubeconfigAndShrinksGrowsAndGoes(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.ws.Using(testenv.Terraform)
	before := inventory(w.Sim)
	controlPlanes := func(count int) string {
		return fmt.Sprintf(`control_plane = { count = %d, ha = false, k3s_config = "flannel-backend: none" }`, count)
	}
	// k3s's servers leave etcd through their Nodes, so nothing dials it.
	e := w.create(`distribution = "k3s"`, `etcd = null`, controlPlanes(2), workers("1"), `template = null`, w.image())
	expect.Contains(t, "the kubeconfig", w.ws.Resource(clusterAddress).Get("kubeconfig").String(), w.k.Config.Host)

	// etcd needs no CNI, so it has its quorum.
	e.edit(without("prod-cp-1"), workers("0")).Apply()
	expect.Same(t, "Nodes", w.k.NodeNames(), "prod-cp-2")
	e.edit(controlPlanes(4), workers("1")).Apply()
	expect.Same(t, "Nodes", w.k.NodeNames(), "prod-cp-2", "prod-cp-3", "prod-cp-4", "prod-w-1")
	expect.Equal(t, "a Node is Ready", slices.ContainsFunc(w.k.NodeNames(), w.k.Ready), false)
	w.expectCleanDestroy(before)
}
