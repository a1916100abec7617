package module

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/pve/token"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const (
	configMap  = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {k: %s}}"
	westConfig = `[{ url = "https://127.0.0.1:1/api2/json", insecure = false, token_id = "a@pve!b", token_secret = "c", region = "west" }]`
	// newAddonSettings rotates a token and adds a region.
	newAddonSettings = `ccm = { rotation = "2" }
		members = [{ node_names = [], control_planes = 0, ccm = ` + westConfig + `, csi = ` + westConfig + ` }]`
)

// addonsAskedFor serves a CNI's manifest, and returns the arguments for it, a StorageClass and a manifest of the user's.
func (w *world) addonsAskedFor() string {
	cni := fmt.Appendf(nil, configMap, "cni", "10.244.0.0/16")
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(cni) }))
	w.t.Cleanup(server.Close)
	return fmt.Sprintf(`csi = { storages = { local-lvm = { default = true } } }
		addons = { cni = { install = true, replace = { "10.244.0.0/16" = "10.42.0.0/16" }, url = "%s/cni.yaml", checksum = "sha256:%x" } }
		manifests = { own = { content = "`+configMap+`" } }`, server.URL, sha256.Sum256(cni), "own", "a")
}

func (w *world) expectAddonsAskedFor() {
	for name, want := range map[string]string{"cni": "10.42.0.0/16", "own": "a"} {
		found, err := w.k.Client.CoreV1().ConfigMaps("default").Get(w.t.Context(), name, metav1.GetOptions{})
		expect.NoError(w.t, err)
		expect.Equal(w.t, "the ConfigMap "+name, found.Data["k"], want)
	}
	_, err := w.k.Client.StorageV1().StorageClasses().Get(w.t.Context(), "local-lvm", metav1.GetOptions{})
	expect.NoError(w.t, err)
}

// expectNewAddonSettings takes the module's outputs.
func (w *world) expectNewAddonSettings(outputs testenv.Value) {
	for _, addon := range []token.Addon{token.CCM, token.CSI} {
		namespace, name := addons.SecretName(addon)
		current := w.ws.Resource(fmt.Sprintf("module.cluster.pve_%s_token.this[0]", addon)).Get("token_secret").String()
		expect.Contains(w.t, name, w.secret(namespace, name, "config.yaml"), current, "west")

		// The chart must not make the module's objects again.
		values := outputs.Get(string(addon) + "_helm_values").String()
		expect.Contains(w.t, "the Helm values", values, `"existingConfigSecret": "`+name)
		expect.Lacks(w.t, "the Helm values", values, "local-lvm")
		expect.Lacks(w.t, "the Helm values", values, current)
	}
}
