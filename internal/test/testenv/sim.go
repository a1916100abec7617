package testenv

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/pvesim/hostshell"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// Sim is a simulated Proxmox cluster that lives as long as its test.
type Sim struct {
	*pvesim.Server
	// API acts as the administrator. Its calls appear in Requests too.
	API *API
	// SSH is nil without WithSSH.
	SSH *hostshell.Fleet

	env map[string]string
}

// Start runs the default world: release 9, three hosts of 256 GiB, and instant tasks. With
// PVE_CONFORMANCE_DIR set, a request that breaks Proxmox's published schema fails the test.
func Start(t testing.TB, options ...Option) *Sim {
	t.Helper()
	s := settings{release: 9, hosts: 3, hostMemoryGiB: 256}
	for _, option := range options {
		option(&s)
	}
	s.World = pvesim.DefaultWorld(s.release, s.hosts, s.hostMemoryGiB)
	for _, edit := range s.edits {
		edit(&s.World)
	}
	if dir := os.Getenv("PVE_CONFORMANCE_DIR"); dir != "" {
		s.SchemaDir = filepath.Join(dir, "schema")
	}
	server, err := pvesim.Start(s.Options)
	must(t, err)
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Errorf("stopping the simulator: %v", err)
		}
		for _, violation := range server.SchemaViolations() {
			t.Errorf("a request broke Proxmox's schema: %s", violation)
		}
	})

	dir := t.TempDir()
	sim := &Sim{Server: server, env: map[string]string{
		"PVE_ENDPOINT":       server.URL(),
		"PVE_API_TOKEN":      server.AdminToken(),
		"PVE_CA_CERTIFICATE": filepath.Join(dir, "ca.pem"),
	}}
	must(t, os.WriteFile(sim.env["PVE_CA_CERTIFICATE"], []byte(server.CACertificate()), 0o600))
	sim.API = NewAPI(t, sim.env)
	if s.kubeconfig != "" {
		sim.env["PVE_KUBECONFIG"] = s.kubeconfig
	}
	if s.ssh {
		sim.startSSH(t, s.World.Hosts, dir)
	}
	return sim
}

func (s *Sim) startSSH(t testing.TB, hosts []pvesim.Host, dir string) {
	t.Helper()
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	var err error
	s.SSH, err = hostshell.Start(s, names)
	must(t, err)
	t.Cleanup(func() { must(t, s.SSH.Close()) })
	s.InstallCeph(s.SSH)
	env, err := s.SSH.Env(dir)
	must(t, err)
	maps.Copy(s.env, env)
}

// Env returns the PVE_* variables that point the provider at the simulator.
func (s *Sim) Env() map[string]string { return maps.Clone(s.env) }

// Transport trusts the simulator's certificate, for a test's own client or proxy.
func (s *Sim) Transport() http.RoundTripper { return s.API.client.Transport }

// Workspace makes an empty workspace whose provider is configured by Env.
func (s *Sim) Workspace(t testing.TB) *Workspace {
	t.Helper()
	w := NewWorkspace(t)
	maps.Copy(w.Env, s.env)
	return w
}

// TokenOf returns the API token that WithToken or WithPoolToken made under that name.
func (s *Sim) TokenOf(name string) string { return s.Token(name + "@pve!" + tokenName) }

// RequestsDuring returns the requests that were answered while action ran.
func (s *Sim) RequestsDuring(action func()) []pvesim.Request {
	before := len(s.Requests())
	action()
	return s.Requests()[before:]
}

// WritesDuring is RequestsDuring without the reads.
func (s *Sim) WritesDuring(action func()) []pvesim.Request {
	var writes []pvesim.Request
	for _, request := range s.RequestsDuring(action) {
		if request.Method != http.MethodGet {
			writes = append(writes, request)
		}
	}
	return writes
}

// TakeDown cuts a host's power.
func (s *Sim) TakeDown(host string) {
	s.API.t.Helper()
	s.control("hosts/" + host + "/down")
}

// BringUp starts a host again.
func (s *Sim) BringUp(host string) {
	s.API.t.Helper()
	s.control("hosts/" + host + "/up")
}

// UpgradeTo9 upgrades a cluster of release 8.
func (s *Sim) UpgradeTo9() { s.API.t.Helper(); s.control("upgrade") }

// SetCCMDown stops or starts the CCM of the cluster that WithKubernetes gave.
func (s *Sim) SetCCMDown(down bool) {
	s.API.t.Helper()
	if down {
		s.control("ccm/down")
	} else {
		s.control("ccm/up")
	}
}

func (s *Sim) control(route string) {
	s.API.t.Helper()
	_, err := s.API.send(http.MethodPost, "/sim/"+route, nil)
	must(s.API.t, err)
}

var must = expect.NoError
