package kubernetes

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

const clusterAddress = "pve_k8s_cluster.c"

type clusterRig struct {
	*kubeenv.Cluster
	t  *testing.T
	ws *testenv.Workspace
}

func startCluster(t *testing.T) clusterRig {
	t.Parallel()
	w := clusterRig{kubeenv.Start(t), t, reattach.Provider(t, testenv.NewWorkspace(t))}
	w.ws.Env["PVE_KUBECONFIG"] = w.KubeconfigFile()
	return w
}

func (w clusterRig) write(entries string, more ...string) *testenv.Workspace {
	return w.ws.Writef("resource \"pve_k8s_cluster\" \"c\" {\nname = \"test\"\nmanifests = {\n%s}\n%s\n}\n", entries, strings.Join(more, "\n"))
}

func inline(name string, documents ...string) string {
	return fmt.Sprintf("%s = { content = %q }\n", name, strings.Join(documents, "\n---\n"))
}

// serve returns the url and checksum arguments for a text on loopback, and a count of its downloads.
func serve(t *testing.T, text string) (string, *atomic.Int32) {
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if downloads.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		_, _ = w.Write([]byte(text))
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`url = "%s/a.yaml?token=hunter2", checksum = "%X  a.yaml"`, server.URL, sha256.Sum256([]byte(text))), &downloads
}

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w clusterRig) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w clusterRig) expect(what string, got, want any) {
	w.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {k: %s}}", name, value)
}

// setting is what a ConfigMap of configMap holds, or "".
func (w clusterRig) setting(name string) string {
	found, _ := w.Client.CoreV1().ConfigMaps("default").Get(w.t.Context(), name, metav1.GetOptions{})
	return found.Data["k"]
}
