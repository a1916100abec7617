// Package pvesim is an embedded Proxmox VE cluster.
package pvesim

import (
	"errors"
	"io"
	"net/url"
	"time"

	"terraform-provider-pve/internal/pvesim/guest"
)

// Options configures a Server.
type Options struct {
	World                       World
	Latency, TaskTime, BootTime time.Duration
	RequestLog                  io.Writer
	Observer                    guest.Observer
	SchemaDir                   string
}

// Request is one answered API call. Path is below /api2/json.
type Request struct {
	Time   time.Time
	Method string
	Path   string
	Params url.Values
	Status int
}

// Fault changes what happens to matching requests.
type Fault struct {
	Method       string          // empty matches any
	Path         string          // a regular expression, searched in the path below /api2/json
	Times        int             // zero means until removed
	Before       func()          // runs first; may call the server
	Hold         <-chan struct{} // the request waits until this closes
	Status       int             // refuse with this status and Message
	Message      string
	DropReply    bool            // the call takes effect, then the connection closes without a reply
	HoldTask     <-chan struct{} // the task waits until this closes
	FailTask     string          // the task fails with this text
	TaskWarnings []string        // the task ends with WARNINGS: n
}

// GuestBehaviour makes a guest misbehave.
type GuestBehaviour struct {
	NoAgent, IgnoresShutdown, NeverBoots bool
	// Interfaces replaces what the agent reports; ExtraInterfaces is added to it.
	Interfaces, ExtraInterfaces []Interface
}

// Interface is a network interface as the guest agent reports it.
type Interface struct {
	Name      string
	MAC       string
	Addresses []string // CIDRs
}

// Server is a running simulator.
type Server struct{}

// Start serves the world on a free loopback port.
func Start(Options) (*Server, error) { return nil, errors.New("pvesim cannot serve yet") }

func (s *Server) Close() error                                    { return nil }
func (s *Server) URL() string                                     { return "" }
func (s *Server) AdminToken() string                              { return "" }
func (s *Server) Token(id string) string                          { return "" }
func (s *Server) RootPassword() string                            { return "" }
func (s *Server) CACertificate() string                           { return "" }
func (s *Server) HostRoot(host string) string                     { return "" }
func (s *Server) Requests() []Request                             { return nil }
func (s *Server) SchemaViolations() []string                      { return nil }
func (s *Server) Guest(vmid int) (guest.VM, bool)                 { return guest.VM{}, false }
func (s *Server) Inject(Fault) (remove func())                    { return func() {} }
func (s *Server) SetGuestBehaviour(name string, b GuestBehaviour) {}
