// Package pvesim is an embedded Proxmox VE cluster: it keeps state, runs tasks, takes locks, checks
// privileges and words its errors as releases 8 and 9 do.
//
// This package only puts the parts together:
//
//   - world is the plain data that a simulator starts from.
//   - core has what every subject stands on: the hosts, tasks and locks, routes, the router and faults.
//   - proxmox has one package for each subject, with its state and its API calls.
//   - control does what no API call can, such as cutting a host's power.
//
// To serve a new subject, add a package below proxmox, give it the subjects that it needs in connect, and
// list its routes there.
package pvesim

import (
	"context"
	"errors"
	"os"

	"terraform-provider-pve/internal/pvesim/control"
	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/router"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/core/wire"
	"terraform-provider-pve/internal/pvesim/world"
)

// Server is a running cluster. A request reaches the host that its Host header names, else the
// first host that is up.
type Server struct {
	*control.Controls

	cluster *cluster.Cluster
	router  *router.Router
	wire    *wire.Server
	tempDir string
	cancel  context.CancelFunc
}

// Start serves the world on a free loopback port.
func Start(options Options) (*Server, error) {
	tempDir, err := os.MkdirTemp(options.TempDir, "pvesim-")
	if err != nil {
		return nil, err
	}
	lifetime, cancel := context.WithCancel(context.Background())
	s := &Server{tempDir: tempDir, cancel: cancel}
	if err := s.start(lifetime, options); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start(lifetime context.Context, options Options) (err error) {
	if s.cluster, err = cluster.New(lifetime, options, s.tempDir); err != nil {
		return err
	}
	var names []string
	for _, h := range s.cluster.Hosts {
		names = append(names, h.Name)
	}
	if s.wire, err = wire.Listen(lifetime, names); err != nil {
		return err
	}
	s.cluster.Lock()
	defer s.cluster.Unlock()
	if s.router, s.Controls, err = connect(s.cluster, s.wire.Certificates); err != nil {
		return err
	}
	if err := s.router.LoadSchemas(options.SchemaDir); err != nil {
		return err
	}
	s.wire.Serve(lifetime, s.router.Serve)
	return nil
}

func (s *Server) Close() error {
	s.cancel()
	if s.wire != nil {
		s.wire.Wait()
	}
	if s.cluster != nil {
		s.cluster.Background.Wait()
	}
	return os.RemoveAll(s.tempDir)
}

// URL is https://127.0.0.1:port.
func (s *Server) URL() string { return s.wire.URL() }

// CACertificate is the PEM certificate that signed the API's.
func (s *Server) CACertificate() string { return s.wire.CA }

func (s *Server) Fingerprint() string { return s.wire.Fingerprint }

// AdminToken is a token of root@pam with all privileges, as user@realm!name=secret.
func (s *Server) AdminToken() string { return s.Token(acl.Root + "!" + world.AdminToken) }

// Token turns user@realm!name into user@realm!name=secret, or "" when there is no such token.
func (s *Server) Token(id string) string {
	s.cluster.Lock()
	defer s.cluster.Unlock()
	if token := s.cluster.Access.Token(id); token != nil {
		return id + "=" + token.Secret
	}
	return ""
}

func (s *Server) RootPassword() string {
	s.cluster.Lock()
	defer s.cluster.Unlock()
	return s.cluster.Access.Users[acl.Root].Password
}

// HostRoot is the directory that stands for a host's "/", or "" when there is no such host.
func (s *Server) HostRoot(name string) string {
	if h := s.cluster.HostNamed(name); h != nil {
		return h.Root
	}
	return ""
}

// Inject adds a fault. It panics when Path is not a regular expression.
func (s *Server) Inject(f Fault) (remove func()) { return s.router.Faults.Inject(f) }

// Requests returns every call so far, in the order of their answers.
func (s *Server) Requests() []Request { return s.router.Requests() }

// SchemaViolations lists what the published schema had against the requests so far.
func (s *Server) SchemaViolations() []string { return s.router.SchemaViolations() }

// What a caller of Start needs, under one import.
type (
	Options            = world.Options
	World              = world.World
	Host               = world.Host
	Bridge             = world.Bridge
	Storage            = world.Storage
	Volume             = world.Volume
	VM                 = world.VM
	Container          = world.Container
	Pool               = world.Pool
	User               = world.User
	Token              = world.Token
	ACLEntry           = world.ACLEntry
	PCIMapping         = world.PCIMapping
	USBMapping         = world.USBMapping
	DirMapping         = world.DirMapping
	Ceph               = world.Ceph
	GuestBehaviour     = world.GuestBehaviour
	BootstrapBehaviour = world.BootstrapBehaviour
	Interface          = world.Interface
	Fault              = task.Fault
	Request            = router.Request
)

// DefaultHADelay is what a zero Options.HADelay means.
const DefaultHADelay = world.DefaultHADelay

// DefaultWorld is the cluster that the pvesim command serves.
func DefaultWorld(release, hosts, hostMemoryGiB int) World {
	return world.Default(release, hosts, hostMemoryGiB)
}
