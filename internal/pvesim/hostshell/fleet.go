// Package hostshell gives each simulated host a real SSH server. Root logs in with a generated
// key and gets SFTP on the directory that stands for the host's "/". No shell ever runs: a
// command is either emulated or not found.
package hostshell

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Hosts is what the servers need to know of the simulator.
type Hosts interface {
	HostRoot(host string) string
	HostDown(host string) bool
}

type Fleet struct {
	hosts      Hosts
	servers    []*server
	privateKey string

	mu       sync.Mutex
	commands map[string]Command
	onChange func(Change) error
}

// Start listens on a free loopback port for each named host.
func Start(hosts Hosts, names []string) (*Fleet, error) {
	private, client, err := newKey()
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "pvesim")
	if err != nil {
		return nil, err
	}
	f := &Fleet{hosts: hosts, privateKey: string(pem.EncodeToMemory(block)), commands: map[string]Command{}}
	for _, name := range names {
		s, err := f.listen(name, client.PublicKey())
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		f.servers = append(f.servers, s)
	}
	return f, nil
}

func newKey() (ed25519.PrivateKey, ssh.Signer, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	return private, signer, err
}

func (f *Fleet) Close() error {
	var errs []error
	for _, s := range f.servers {
		errs = append(errs, s.close())
	}
	return errors.Join(errs...)
}

// PrivateKey is root's key on every host, in OpenSSH's format.
func (f *Fleet) PrivateKey() string { return f.privateKey }

// Addresses gives each host's "127.0.0.1:port".
func (f *Fleet) Addresses() map[string]string {
	addresses := map[string]string{}
	for _, s := range f.servers {
		addresses[s.host] = s.address()
	}
	return addresses
}

// KnownHosts is a known_hosts file for those addresses.
func (f *Fleet) KnownHosts() string {
	var text strings.Builder
	for _, s := range f.servers {
		text.WriteString(knownhosts.Line([]string{s.address()}, s.hostKey) + "\n")
	}
	return text.String()
}

// Env writes the key and known_hosts into dir, and returns the provider's PVE_SSH_* variables.
func (f *Fleet) Env(dir string) (map[string]string, error) {
	var addresses []string
	for _, s := range f.servers {
		addresses = append(addresses, s.host+"="+s.address())
	}
	key, known := filepath.Join(dir, "id_ed25519"), filepath.Join(dir, "known_hosts")
	return map[string]string{
		"PVE_SSH_USERNAME":    username,
		"PVE_SSH_PRIVATE_KEY": key,
		"PVE_SSH_KNOWN_HOSTS": known,
		"PVE_SSH_ADDRESSES":   strings.Join(addresses, ","),
	}, errors.Join(os.WriteFile(key, []byte(f.privateKey), 0o600), os.WriteFile(known, []byte(f.KnownHosts()), 0o600))
}

const username = "root"

type server struct {
	fleet    *Fleet
	host     string
	hostKey  ssh.PublicKey
	config   *ssh.ServerConfig
	listener net.Listener
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

func (f *Fleet) listen(host string, authorized ssh.PublicKey) (*server, error) {
	_, hostKey, err := newKey()
	if err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(conn ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if conn.User() != username || !bytes.Equal(key.Marshal(), authorized.Marshal()) {
			return nil, errors.New("permission denied")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(hostKey)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &server{fleet: f, host: host, hostKey: hostKey.PublicKey(), config: config, listener: listener, stop: stop}
	s.workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.workers.Go(func() { s.serve(ctx, conn) })
		}
	})
	return s, nil
}

func (s *server) address() string { return s.listener.Addr().String() }

func (s *server) close() error {
	err := s.listener.Close()
	s.stop()
	s.workers.Wait()
	return err
}

// hostConn breaks, at its next use, once its host is down.
type hostConn struct {
	net.Conn
	down func() bool
}

func (c hostConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.down() {
		return 0, errors.Join(net.ErrClosed, c.Close())
	}
	return n, err
}

func (s *server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	down := func() bool { return s.fleet.hosts.HostDown(s.host) }
	if down() {
		return
	}
	_, channels, requests, err := ssh.NewServerConn(hostConn{conn, down}, s.config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if offer.ChannelType() != "session" {
			_ = offer.Reject(ssh.Prohibited, "a simulated host forwards nothing")
			continue
		}
		if channel, requests, err := offer.Accept(); err == nil {
			s.workers.Go(func() { s.session(conn, channel, requests) })
		}
	}
}

// session serves the first request for SFTP or a command. Write errors mean that the client has left.
func (s *server) session(conn net.Conn, channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	for request := range requests {
		var payload struct{ Text string }
		valid := ssh.Unmarshal(request.Payload, &payload) == nil
		isSFTP := request.Type == "subsystem" && payload.Text == "sftp"
		accepted := valid && (isSFTP || request.Type == "exec")
		_ = request.Reply(accepted, nil)
		if !accepted {
			continue
		}
		go ssh.DiscardRequests(requests)
		var exit struct{ Status uint32 }
		if isSFTP {
			root := watchedFiles{files(s.fleet.hosts.HostRoot(s.host)), s.fleet, conn}
			handlers := sftp.Handlers{FileGet: root, FilePut: root, FileCmd: root, FileList: root}
			_ = sftp.NewRequestServer(channel, handlers, sftp.WithStartDirectory("/root")).Serve()
		} else {
			exit.Status = s.fleet.run(Call{Host: s.host, Line: payload.Text, Stdin: channel, Stdout: channel, Stderr: channel.Stderr()})
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
		return
	}
}

// Call is one command that a client asked a host to run.
type Call struct {
	Host string
	// Line is the command as sent, quotes and all.
	Line string
	// Args are the words after the program, without their quotes.
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Command emulates a program, and returns its exit status.
type Command func(Call) uint32

// Handle makes every host answer command lines whose first word is program.
func (f *Fleet) Handle(program string, command Command) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.commands[program] = command
}

func (f *Fleet) run(call Call) uint32 {
	words, err := splitWords(call.Line)
	if err != nil {
		fmt.Fprintf(call.Stderr, "pvesim: %v\n", err)
		return 2
	}
	if len(words) == 0 {
		return 0
	}
	program := words[0]
	call.Args = words[1:]
	f.mu.Lock()
	command := f.commands[program]
	f.mu.Unlock()
	if command == nil {
		fmt.Fprintf(call.Stderr, "pvesim: %s: command not found\n", program)
		return 127
	}
	return command(call)
}

// splitWords removes quotes as a POSIX shell does. It refuses whatever a shell would expand or
// act on, so that text which a client forgot to quote cannot pass for a plain argument.
func splitWords(line string) ([]string, error) {
	var (
		words  []string
		word   strings.Builder
		inWord bool
		quote  byte
	)
	for i := 0; i < len(line); i++ {
		c := line[i]
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
			word.WriteByte(c)
		case c == '\\' && i+1 < len(line) && (quote == 0 || strings.IndexByte("$`\"\\\n", line[i+1]) >= 0):
			if i++; line[i] != '\n' {
				word.WriteByte(line[i])
				inWord = true
			}
		case c == '$' || c == '`', quote == 0 && isShellSyntax(c, inWord):
			return nil, fmt.Errorf("%q needs a shell, and a simulated host has none", c)
		case quote == 0 && (c == '\'' || c == '"'):
			quote, inWord = c, true
		case quote == 0 && (c == ' ' || c == '\t'):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
		default:
			word.WriteByte(c)
			inWord = true
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

func isShellSyntax(c byte, inWord bool) bool {
	return strings.IndexByte("|&;<>()*?[{\n", c) >= 0 || (!inWord && (c == '#' || c == '~'))
}
