package daytwo

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// setZone labels a Node as the cloud controller manager does when it first sees it.
func (w *world) setZone(name, zone string) {
	w.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{"topology.kubernetes.io/zone":%q}}}`, zone)
	if _, err := w.k.Client.CoreV1().Nodes().Patch(w.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		w.t.Fatal(err)
	}
}

func TestOnlyAZoneThatNamesAnotherHostIsStale(t *testing.T) {
	w := start(t)
	w.ws.Write(workers(1, `hosts = ["pve1"]`)).Apply()
	w.setZone("w-0", "pve1")
	w.ws.ExpectEmptyPlan().ExpectNoWarnings()

	w.API.Migrate(w.API.VMNamed("w-0").ID, "pve2")
	w.ws.ExpectEmptyPlan().ExpectWarning("The zone of Node w-0 is no longer its host", "kubectl label node w-0 --overwrite topology.kubernetes.io/zone=pve2")

	w.setZone("w-0", "rack-7")
	w.ws.ExpectEmptyPlan().ExpectNoWarnings()

	// An API server that never answers costs the plan only the warning.
	w.setZone("w-0", "pve1")
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	w.ws.WriteFile("silent.yaml", fmt.Sprintf(
		`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, silent.URL))
	w.ws.Env["PVE_KUBECONFIG"] = "silent.yaml"
	w.ws.ExpectEmptyPlan().ExpectNoWarnings()
}
