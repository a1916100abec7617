// Package pvesim is an embedded Proxmox VE cluster: it keeps state, runs tasks, takes locks, checks
// privileges and words its errors as releases 8 and 9 do.
//
// One mutex guards the whole cluster. Handlers and tasks run with it held and give it up only
// inside the waits in job.go and in fork, so whatever they read before one of those may have changed
// after it, unless a Proxmox lock protects it.
//
// To serve a new subject, add a file with its routes and list them in routeTable, and keep its state
// in a field of Server.
package pvesim

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/cephsim"
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/published"
	"terraform-provider-pve/internal/pvesim/wire"
)

// Options configures a Server.
type Options struct {
	World World
	// Latency delays every reply, TaskTime is how long a task runs, and BootTime is how long a
	// started guest takes to answer. With no TaskTime, a task that meets no lock has ended by the
	// time its UPID is returned.
	Latency, TaskTime, BootTime time.Duration
	// HADelay is the time between two rounds of the HA services; zero means DefaultHADelay. The manager
	// takes a request in one round, and the host acts on it in the next.
	HADelay time.Duration
	// RequestLog receives a JSON line for each request.
	RequestLog io.Writer
	// Observer is called with the cluster locked, so it must not call the Server.
	Observer guest.Observer
	// Hypervisor, when set, boots each VM for real from the bytes of its disks. Power and guest agent
	// calls reach that guest; pausing it and snapshots of its running disks are still only simulated.
	Hypervisor guest.Hypervisor
	// SchemaDir holds the published schemas, pve-8.*.json and pve-9.*.json; see SchemaViolations.
	SchemaDir string
	// TempDir receives the hosts' files. Empty means the system's.
	TempDir string
}

// Server is a running cluster. A request reaches the host that its Host header names, else the
// first host that is up.
type Server struct {
	options    Options
	wire       *wire.Server
	routes     []route
	schemas    map[int]*published.Schema // by release
	scratch    string
	lifetime   context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	mu          sync.Mutex
	changed     chan struct{} // closed and replaced whenever a waiter should look again
	release     int
	hosts       []*host
	storages    map[string]*storage
	vms         map[int]*vm // containers too, as they share the ids
	samples     map[int]sample
	firewalls   map[int]*firewallFile
	replication map[string]config // jobs by id
	access      *acl.Config
	ticketKey   string
	datacenter  map[string]string
	mappings    []PCIMapping
	ceph        *cephsim.Cluster // nil without Ceph, and with a real one
	ha          *haState
	sdn         *sdnState
	locks       map[string]*lock
	tasks       []*task
	lastPID     int
	overlaps    int // calls that started a task beside another
	behaviours  map[string]GuestBehaviour
	leases      map[netip.Addr]string // MACs by address
	faults      []*injected
	requests    []Request
	violations  []string
}

// Start serves the world on a free loopback port.
func Start(options Options) (*Server, error) {
	scratch, err := os.MkdirTemp(options.TempDir, "pvesim-")
	if err != nil {
		return nil, err
	}
	s := &Server{
		options: options, routes: passingToRealAgents(routeTable()), schemas: map[int]*published.Schema{}, scratch: scratch,
		changed: make(chan struct{}), release: options.World.Release, ticketKey: rand.Text(), lastPID: 1000,
		storages: map[string]*storage{}, vms: map[int]*vm{}, samples: map[int]sample{}, firewalls: map[int]*firewallFile{},
		access: acl.New(options.World.Release), datacenter: map[string]string{}, locks: map[string]*lock{},
		behaviours: map[string]GuestBehaviour{}, leases: map[netip.Addr]string{}, ha: newHAState(), sdn: newSDNState(),
		replication: map[string]config{},
	}
	s.lifetime, s.cancel = context.WithCancel(context.Background())
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.build(s.options.World); err != nil {
		return err
	}
	// Later releases too, since the cluster can be upgraded.
	for release := s.release; s.options.SchemaDir != "" && release <= 9; release++ {
		if s.schemas[release], err = published.Load(s.options.SchemaDir, release); err != nil {
			return err
		}
	}
	var names []string
	for _, h := range s.hosts {
		names = append(names, h.Name)
	}
	if s.wire, err = wire.Listen(s.lifetime, names); err != nil {
		return err
	}
	s.wire.Serve(s.lifetime, s.serve)
	s.startPublishing()
	return nil
}

// Close stops the server and removes its temporary files.
func (s *Server) Close() error {
	s.cancel()
	if s.wire != nil {
		s.wire.Wait()
	}
	s.background.Wait()
	return os.RemoveAll(s.scratch)
}

// URL is https://127.0.0.1:port.
func (s *Server) URL() string { return s.wire.URL() }

// CACertificate is the PEM certificate that signed the API's.
func (s *Server) CACertificate() string { return s.wire.CA }

// Fingerprint is the SHA-256 fingerprint of the API's certificate.
func (s *Server) Fingerprint() string { return s.wire.Fingerprint }

// AdminToken is a token of root@pam with all privileges, as user@realm!name=secret.
func (s *Server) AdminToken() string { return s.Token(acl.Root + "!" + adminToken) }

// Token turns user@realm!name into user@realm!name=secret, or "" when there is no such token.
func (s *Server) Token(id string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if token := s.access.Token(id); token != nil {
		return id + "=" + token.Secret
	}
	return ""
}

// RootPassword is the password of root@pam.
func (s *Server) RootPassword() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.access.Users[acl.Root].Password
}

// HostRoot is the directory that stands for a host's "/", or "" when there is no such host.
func (s *Server) HostRoot(name string) string {
	if h := s.hostNamed(name); h != nil {
		return h.Root
	}
	return ""
}

// SchemaViolations lists what the published schema had against the requests so far.
func (s *Server) SchemaViolations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

// scaled applies World.TimeScale to one of Proxmox's fixed waits.
func (s *Server) scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * cmp.Or(s.options.World.TimeScale, 1))
}

func (s *Server) unscaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) / cmp.Or(s.options.World.TimeScale, 1))
}

// lapsed tells whether a lifetime that began at since is over.
func (s *Server) lapsed(since time.Time, lifetime time.Duration) bool {
	if !s.options.World.UnscaledExpiry {
		lifetime = s.scaled(lifetime)
	}
	return time.Since(since) >= lifetime
}
