//go:build release

package release_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim/envfile"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/need"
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
	var env map[string]string
	must(t, sim.Await(ctx, func(context.Context) (err error) {
		env, err = envfile.Read(envFile)
		return err
	}))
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
	if vm := testenv.NewAPI(u.t, u.sim).VM(node.ID); vm.Name != "tiny-cp-1" || vm.Host != node.Host || vm.Status != "running" {
		u.t.Errorf("VM %d is %s on %s, %s", node.ID, vm.Name, vm.Host, vm.Status)
	}
}
