// Package openssh runs OpenSSH's sshd on loopback for tests, with accounts that the machine never sees.
// A bastion is simply a second Server.
package openssh

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"

	"terraform-provider-pve/internal/test/testenv/executable"
)

// Server is an sshd with an Ed25519 and an ECDSA host key.
type Server struct {
	Address string
	// Key is authorized for every account.
	Key Key
	// HostKey is the Ed25519 one, and KnownHosts the line for it alone.
	HostKey    Key
	KnownHosts string

	dir      string
	users    atomic.Int32
	mu       sync.Mutex
	accepted []net.Conn
}

// Start runs sshd until the test ends. Each setting is a line of sshd_config, and beats our own.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	return StartOn(t, "127.0.0.1", settings...)
}

// StartOn is Start on another loopback address, such as ::1.
func StartOn(t testing.TB, loopback string, settings ...string) *Server {
	t.Helper()
	sshd := program(t, "sshd")
	s := &Server{Key: NewKey(t), HostKey: NewKey(t), dir: PublicDir(t)}
	s.addSystemAccounts(t)
	must(t, os.Mkdir(filepath.Join(s.dir, "stage"), 0o755))
	second, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if !strings.Contains(strings.Join(settings, "\n"), "Subsystem") {
		settings = append(settings, "Subsystem sftp internal-sftp") // Given twice, it is an error.
	}
	config := s.write(t, "sshd_config", 0o600, strings.Join(append(settings,
		"HostKey "+s.write(t, "host_ed25519", 0o600, s.HostKey.Private),
		"HostKey "+s.write(t, "host_ecdsa", 0o600, keyOf(t, second).Private),
		"AuthorizedKeysFile "+s.write(t, "authorized_keys", 0o644, s.Key.Public),
		"PermitRootLogin prohibit-password", "KbdInteractiveAuthentication no", "StrictModes no", "UsePAM no",
	), "\n")+"\n")
	must(t, s.isolated(func() error { return run(exec.CommandContext(t.Context(), sshd, "-t", "-f", config)) }))

	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", net.JoinHostPort(loopback, "0"))
	must(t, err)
	s.Address = listener.Addr().String()
	s.KnownHosts = knownhosts.Line([]string{s.Address}, s.HostKey.Signer.PublicKey()) + "\n"
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.mu.Lock()
			s.accepted = append(s.accepted, conn)
			s.mu.Unlock()
			running.Go(func() {
				if err := s.serve(exec.CommandContext(ctx, sshd, "-i", "-f", config, "-E", filepath.Join(s.dir, "log")), conn); err != nil && ctx.Err() == nil {
					t.Errorf("starting sshd: %v", err)
				}
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		s.DropConnections()
		stop()
		running.Wait()
		if t.Failed() {
			t.Logf("sshd at %s:\n%s", s.Address, s.Log())
		}
	})
	return s
}

// serve hands a connection to sshd as inetd would. Owning the listener leaves no race for a free
// port and nothing to wait for.
func (s *Server) serve(sshd *exec.Cmd, conn net.Conn) error {
	defer func() { _ = conn.Close() }()
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return fmt.Errorf("%T is not a TCP connection", conn)
	}
	socket, err := tcp.File()
	if err != nil {
		return err
	}
	sshd.Stdin, sshd.Stdout = socket, socket
	if err := errors.Join(s.isolated(sshd.Start), socket.Close()); err != nil {
		return err
	}
	_ = sshd.Wait() // It fails whenever a login does.
	return nil
}

// Connections counts the connections accepted so far.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.accepted)
}

// DropConnections cuts every open connection. New ones are still accepted.
func (s *Server) DropConnections() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.accepted {
		if tcp, ok := conn.(*net.TCPConn); ok {
			// Unlike Close, these also affect sshd's copy of the socket.
			_, _ = tcp.CloseRead(), tcp.CloseWrite()
		}
	}
}

// Log returns what sshd has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(log)
}

func (s *Server) write(t testing.TB, name string, mode os.FileMode, text string) string {
	t.Helper()
	path := filepath.Join(s.dir, name)
	must(t, executable.Write(path, []byte(text), mode))
	must(t, os.Chmod(path, mode))
	return path
}
