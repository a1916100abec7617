package module

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/pve/token"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestTheModuleKeepsAddonSettingsCurrentAndInstallsWhatIsAskedFor(t *testing.T) {
	t.Parallel()
	const (
		configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {k: %s}}"
		west      = `[{ url = "https://127.0.0.1:1/api2/json", insecure = false, token_id = "a@pve!b", token_secret = "c", region = "west" }]`
	)
	cni := fmt.Appendf(nil, configMap, "cni", "10.244.0.0/16")
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(cni) }))
	t.Cleanup(server.Close)
	w := start(t)
	with := func(edits ...string) *testenv.Workspace {
		return w.ws.Write(call(append([]string{
			staticCluster, w.loopback(), `control_plane = { count = 1, ha = false }`, `csi = { storages = { local-lvm = { default = true } } }`,
			fmt.Sprintf(`addons = { cni = { install = true, replace = { "10.244.0.0/16" = "10.42.0.0/16" }, url = "%s/cni.yaml", checksum = "sha256:%x" } }`, server.URL, sha256.Sum256(cni)),
			fmt.Sprintf(`manifests = { own = { content = "`+configMap+`" } }`, "own", "a"),
		}, edits...)...) + `output "values" {
			value     = { ccm = module.cluster.ccm_helm_values, csi = module.cluster.csi_helm_values }
			sensitive = true
		}`)
	}
	with().AddModule().Run("get")
	w.ws.Apply()
	for name, want := range map[string]string{"cni": "10.42.0.0/16", "own": "a"} {
		found, err := w.k.Client.CoreV1().ConfigMaps("default").Get(t.Context(), name, metav1.GetOptions{})
		expect.NoError(t, err)
		expect.Equal(t, "the ConfigMap "+name, found.Data["k"], want)
	}
	_, err := w.k.Client.StorageV1().StorageClasses().Get(t.Context(), "local-lvm", metav1.GetOptions{})
	expect.NoError(t, err)

	with(`ccm = { rotation = "2" }`, `members = [{ node_names = [], control_planes = 0, ccm = `+west+`, csi = `+west+` }]`).Apply()
	helmValues := w.ws.Output("values")
	for _, addon := range []token.Addon{token.CCM, token.CSI} {
		namespace, name := addons.SecretName(addon)
		secret, err := w.k.Client.CoreV1().Secrets(namespace).Get(t.Context(), name, metav1.GetOptions{})
		expect.NoError(t, err)
		current := w.ws.Resource(fmt.Sprintf("module.cluster.pve_%s_token.this[0]", addon)).Get("token_secret").String()
		expect.Contains(t, name, string(secret.Data["config.yaml"]), current, "west")

		// The chart must not make the module's objects again.
		values := helmValues.Get(string(addon)).String()
		expect.Contains(t, "the Helm values", values, `"existingConfigSecret": "`+name)
		expect.Lacks(t, "the Helm values", values, "local-lvm")
		expect.Lacks(t, "the Helm values", values, current)
	}
	w.ws.ExpectEmptyPlan()
}
