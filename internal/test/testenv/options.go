package testenv

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/pvesim/guest"
)

const tokenName = "test"

// Option changes the simulator that Start runs.
type Option func(*settings)

type settings struct {
	pvesim.Options
	release, hosts, hostMemoryGiB int
	edits                         []func(*pvesim.World)
	kubeconfig                    string
	ssh                           bool
}

// WithRelease picks Proxmox 8 or 9.
func WithRelease(release int) Option { return func(s *settings) { s.release = release } }

// EachRelease runs test in parallel for Proxmox 8 and 9.
func EachRelease(t *testing.T, test func(t *testing.T, release Option)) {
	for _, release := range []int{8, 9} {
		t.Run(fmt.Sprint("pve", release), func(t *testing.T) {
			t.Parallel()
			test(t, WithRelease(release))
		})
	}
}

// WithHosts sets the number of hosts and the memory of each.
func WithHosts(hosts, memoryGiB int) Option {
	return func(s *settings) { s.hosts, s.hostMemoryGiB = hosts, memoryGiB }
}

// WithWorld edits the default world.
func WithWorld(edit func(*pvesim.World)) Option {
	return func(s *settings) { s.edits = append(s.edits, edit) }
}

// WithTaskTime is how long each task runs.
func WithTaskTime(d time.Duration) Option { return func(s *settings) { s.TaskTime = d } }

// WithHADelay is the time between two rounds of the HA manager.
func WithHADelay(d time.Duration) Option { return func(s *settings) { s.HADelay = d } }

// WithBootTime is how long a started guest takes to answer.
func WithBootTime(d time.Duration) Option { return func(s *settings) { s.BootTime = d } }

// WithTimeScale multiplies Proxmox's own fixed waits, such as lock timeouts and the delay of a 401.
func WithTimeScale(scale float64) Option {
	return WithWorld(func(w *pvesim.World) { w.TimeScale = scale })
}

// WithSSH starts the hosts' SSH servers and sets PVE_SSH_*.
func WithSSH() Option { return func(s *settings) { s.ssh = true } }

// Kubernetes is a cluster that VMs join, such as kubeenv.Start returns.
type Kubernetes interface {
	guest.Observer
	KubeconfigFile() string
}

// WithKubernetes makes every VM that boots a Node of k, and sets PVE_KUBECONFIG.
func WithKubernetes(k Kubernetes) Option {
	return func(s *settings) { s.Observer, s.kubeconfig = k, k.KubeconfigFile() }
}

// WithHypervisor boots every VM as a real guest.
func WithHypervisor(h guest.Hypervisor) Option { return func(s *settings) { s.Hypervisor = h } }

// Grant is a role on a path, and on all below it.
type Grant struct{ Path, Role string }

// WithToken adds the user name@pve with those grants, and a token that Sim.TokenOf(name) returns.
func WithToken(name string, grants ...Grant) Option {
	return WithWorld(func(w *pvesim.World) {
		user := name + "@pve"
		w.Users = append(w.Users, pvesim.User{ID: user, Tokens: []pvesim.Token{{Name: tokenName}}})
		for _, grant := range grants {
			w.ACL = append(w.ACL, pvesim.ACLEntry{Path: grant.Path, Subject: user, Role: grant.Role})
		}
	})
}

// WithPoolToken adds a pool and a token, Sim.TokenOf(pool), that manages only the VMs in it.
// The token may also clone the templates, use storages and bridges, and read the hosts' figures.
func WithPoolToken(pool string, more ...Grant) Option {
	grants := []Grant{
		{"/pool/" + pool, "PVEVMAdmin"}, {"/pool/" + pool, "PVEPoolAdmin"},
		{"/storage", "PVEDatastoreAdmin"}, {"/sdn", "PVESDNUser"}, {"/nodes", "PVEAuditor"},
		{"/vms/9000", "PVETemplateUser"}, {"/vms/9001", "PVETemplateUser"}, {"/vms/9002", "PVETemplateUser"},
	}
	return func(s *settings) {
		WithWorld(func(w *pvesim.World) { w.Pools = append(w.Pools, pvesim.Pool{ID: pool}) })(s)
		WithToken(pool, slices.Concat(grants, more)...)(s)
	}
}
