package talos_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/distro/talos"
)

func TestARestartBeginsTheSteadyTimeAgain(t *testing.T) {
	t.Parallel()
	const steady = 300 * time.Millisecond
	var (
		mu        sync.Mutex
		asked     int
		restarted time.Time
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if asked++; asked == 2 {
			time.Sleep(steady) // Counted from the first answer, the next good one would open the gate.
			restarted = time.Now()
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	client, err := kube.New(kube.Access{Kubeconfig: `{clusters: [{name: c, cluster: {server: "` + server.URL + `"}}],
users: [{name: u, user: {token: t}}], contexts: [{name: c, context: {cluster: c, user: u}}]}`})
	must(t, err)

	must(t, talos.AwaitSteady(t.Context(), client, steady))
	mu.Lock()
	defer mu.Unlock()
	if restarted.IsZero() || time.Since(restarted) < steady {
		t.Errorf("the gate opened before the server had been steady since its restart at %v", restarted)
	}
}
