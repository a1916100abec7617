//go:build release

package release_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/testenv"
	"terraform-provider-pve/internal/testenv/need"
)

const configuration = `terraform {
  required_providers {
    pve = { source = %q, version = %q }
  }
}

module "cluster" {
  source = "git::file://%s//modules/cluster"

  name               = "tiny"
  distribution       = "kubeadm"
  kubernetes_version = "1.34.3"
  template           = "ubuntu-shared"
  storage            = "ceph-vm"
  network            = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", api_vip = "192.0.2.10" }
  control_plane      = { count = 1 }
  ccm                = { insecure = true }
  kubernetes         = { config_path = %q }
  etcd               = { external = true }
  install_addons     = false
}

output "node" {
  value = module.cluster.nodes["tiny-cp-1"]
}
`

// A user has an empty directory, the release's pvesim, and nothing of this process's environment but PATH.
type user struct {
	shell
	release       *release
	program, home string
	sim           map[string]string
}

func newUser(t *testing.T, r *release, cli, home string) *user {
	t.Helper()
	u := &user{release: r, program: need.Program(t, cli), home: home, sim: r.startSimulator(t)}
	u.shell = shell{t: t, dir: t.TempDir(), env: testenv.Environ(u.sim)}.with(
		"PATH="+os.Getenv("PATH"), "HOME="+home, "CHECKPOINT_DISABLE=1", "TF_INPUT=0")
	return u
}

func (r *release) startSimulator(t *testing.T) map[string]string {
	t.Helper()
	group, err := daemon.NewGroup("release-pvesim")
	must(t, err)
	t.Cleanup(func() { must(t, group.Close()) })
	envFile := filepath.Join(group.Dir, "sim.env")
	sim, err := group.Start("env", "PATH="+os.Getenv("PATH"), filepath.Join(r.simulator, "pvesim"), "-kubernetes", "-env-file", envFile)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	must(t, sim.Await(ctx, func(context.Context) error {
		_, err := os.Stat(envFile)
		return err
	}))
	env := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^export (\w+)='(.*)'$`).FindAllStringSubmatch(string(read(t, envFile)), -1) {
		env[match[1]] = match[2]
	}
	return env
}

func (u *user) cli(args ...string) string {
	u.t.Helper()
	return u.run(u.program, args...)
}

// mirror puts the zip, as it is, into a filesystem mirror that is the CLI's only source of providers.
func (u *user) mirror(registry, address string) {
	u.t.Helper()
	if strings.Count(address, "/") == 1 {
		address = registry + "/" + address
	}
	dir, name := filepath.Join(u.home, "mirror"), u.release.asset(platform+".zip")
	write(u.t, filepath.Join(dir, address, name), read(u.t, u.release.dist, name), 0o644)
	settings := fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror { path = %q }\n}\n", dir)
	write(u.t, filepath.Join(u.home, ".terraformrc"), settings, 0o600)
}

func (u *user) configure(address, repository string) {
	u.t.Helper()
	write(u.t, filepath.Join(u.dir, "main.tf"), fmt.Appendf(nil, configuration, address, u.release.version, repository, u.sim["PVE_KUBECONFIG"]), 0o600)
}

func (u *user) applyCluster() {
	u.t.Helper()
	u.cli("init")
	u.cli("apply", "-auto-approve")
	var node struct {
		Host string
		ID   int `json:"vm_id"`
	}
	must(u.t, json.Unmarshal([]byte(u.cli("output", "-json", "node")), &node))

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(read(u.t, u.sim["PVE_CA_CERTIFICATE"]))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	url := fmt.Sprintf("%s/api2/json/nodes/%s/qemu/%d/status/current", u.sim["PVE_ENDPOINT"], node.Host, node.ID)
	request, err := http.NewRequestWithContext(u.t.Context(), http.MethodGet, url, nil)
	must(u.t, err)
	request.Header.Set("Authorization", "PVEAPIToken="+u.sim["PVE_API_TOKEN"])
	response, err := client.Do(request)
	must(u.t, err)
	defer response.Body.Close()
	var vm struct{ Data struct{ Name, Status string } }
	must(u.t, json.NewDecoder(response.Body).Decode(&vm))
	if vm.Data.Name != "tiny-cp-1" || vm.Data.Status != "running" {
		u.t.Errorf("VM %d is %+v (%s)", node.ID, vm.Data, response.Status)
	}
}
