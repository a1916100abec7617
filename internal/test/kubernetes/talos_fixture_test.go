package kubernetes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

// talosCluster is examples/talos over the stand-in for the Talos provider.
type talosCluster struct {
	*testenv.Workspace
	t   *testing.T
	k   *kubeenv.Cluster
	sim *testenv.Sim
	// dir is the stand-in's.
	dir string
	// down names the control plane whose API server is not ready.
	down atomic.Value
	// askedWhileDown tells that a gate has asked it.
	askedWhileDown atomic.Bool
}

func startTalos(t *testing.T, talosctl string) *talosCluster {
	c := &talosCluster{t: t, k: kubeenv.Start(t), dir: t.TempDir()}
	c.sim = testenv.Start(t, testenv.WithKubernetes(c.k), testenv.WithBareToken(), testenv.WithStockStorage())
	c.Workspace = reattach.Provider(t, c.sim.Workspace(t))
	c.AddTalosStandIn()
	must(t, os.Remove(filepath.Join(c.Dir, "versions.tf"))) // The example has its own.
	delete(c.Env, "PVE_KUBECONFIG")                         // Or the VMs would retire themselves.
	c.Env["TALOS_STANDIN"], c.Env["TALOSCTL"] = c.dir, talosctl

	admin, err := json.Marshal(map[string][]byte{"CA": c.k.Config.CAData, "Certificate": c.k.Config.CertData, "Key": c.k.Config.KeyData})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(c.dir, "admin.json"), admin, 0o600))

	c.CopyFiles("modules/talos", "modules/talos").UseExample("talos", fmt.Sprintf(`
variable "image" { default = null }
module "cluster" {
  template       = "ubuntu-shared"
  install_addons = false
  kubernetes     = { server = %q }
  etcd           = { external = true }
}
module "talos" {
  gate  = { steady_seconds = 0, timeout_seconds = var.patience }
  reach = { %s, %s, %s }
}`, c.k.Config.Host, c.apiServer("prod-cp-1"), c.apiServer("prod-cp-2"), c.apiServer("prod-cp-3")))
	c.WriteFile("patience.tf", `variable "patience" { default = 900 }`)
	return c
}

// apiServer plays one control plane's /readyz, and returns its entry of `reach`.
func (c *talosCluster) apiServer(name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		down := c.down.Load() == name
		if down {
			c.askedWhileDown.Store(true)
		}
		if down || r.URL.Path != "/readyz" {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_WRONLY|os.O_APPEND, 0)
		must(c.t, err)
		defer log.Close()
		fmt.Fprintln(log, "ready", name)
	}))
	c.t.Cleanup(server.Close)
	return fmt.Sprintf("%s = { kubernetes = %q }", name, server.URL)
}

func (c *talosCluster) edit(pairs ...string) {
	c.Write(strings.NewReplacer(pairs...).Replace(c.ReadFile("main.tf")))
}

func (c *talosCluster) read(name string) string {
	content, err := os.ReadFile(filepath.Join(c.dir, name))
	must(c.t, err)
	return string(content)
}

// expectSteps wants what has happened since it was last called: these in order, then the workers in any.
func (c *talosCluster) expectSteps(inOrder []string, workers ...string) {
	c.t.Helper()
	got := strings.Split(strings.TrimSpace(c.read("log")), "\n")
	slices.Sort(got[min(len(inOrder), len(got)):])
	if want := slices.Concat(inOrder, workers); !slices.Equal(got, want) {
		c.t.Errorf("the steps were %q, not %q", got, want)
	}
	must(c.t, os.Truncate(filepath.Join(c.dir, "log"), 0))
}
