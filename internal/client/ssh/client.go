// Package ssh writes files and runs commands on Proxmox hosts over SSH, where Proxmox has no API.
package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

// Config is the provider's `ssh` attribute. Keys and known hosts are text or a path.
type Config struct {
	Username, PrivateKey, Password string
	// Agent unset uses the agent at SSH_AUTH_SOCK if there is one.
	Agent      *bool
	KnownHosts string
	// Addresses maps a host's name to an address, with or without a port.
	Addresses map[string]string
	Bastion   *Bastion
}

// Bastion is a jump host. With no username, or with neither key nor password, it takes the hosts'.
type Bastion struct{ Address, Username, PrivateKey, Password string }

// Client keeps one connection to each host for files, and one for commands. It is safe for concurrent use.
type Client struct {
	login      *credentials
	bastion    *target
	knownHosts *knownHosts
	addresses  map[string]string
	resolve    func(ctx context.Context, host string) (string, error)

	lifetime context.Context // Its end closes every connection.
	end      context.CancelFunc

	mu    sync.Mutex
	hosts map[route]*hostState
}

// route keeps commands apart from files, so that each needs only its own line in sudoers.
type route struct {
	host     string
	commands bool
}

type hostState struct {
	lock       chan struct{} // A lock whose waiters can give up.
	connection *connection
}

// cleanupGrace is how long a cancelled call waits for its temporary files to be removed.
const cleanupGrace = 2 * time.Second

// New checks cfg and dials nothing. resolve gives the IP address of a host that cfg.Addresses lacks.
func New(cfg Config, resolve func(ctx context.Context, host string) (string, error)) (*Client, error) {
	c := &Client{resolve: resolve, addresses: map[string]string{}, hosts: map[route]*hostState{}}
	var err error
	if c.login, err = newCredentials("ssh", cmp.Or(cfg.Username, "root"), cfg.PrivateKey, cfg.Password, cfg.Agent); err != nil {
		return nil, err
	}
	if c.knownHosts, err = loadKnownHosts(cfg.KnownHosts); err != nil {
		return nil, err
	}
	for host, address := range cfg.Addresses {
		if c.addresses[host], err = parseAddress(address, fmt.Sprintf("ssh.addresses[%q]", host)); err != nil {
			return nil, err
		}
	}
	if cfg.Bastion != nil {
		if c.bastion, err = bastionTarget(cfg, c.login.user); err != nil {
			return nil, err
		}
	}
	c.lifetime, c.end = context.WithCancel(context.Background())
	return c, nil
}

// Close ends all connections. The client cannot be used afterwards.
func (c *Client) Close() error {
	c.end()
	return nil
}

// do runs work, which must be safe to repeat, and runs it once more if the connection broke.
func (c *Client) do(ctx context.Context, r route, work func(*connection) error) error {
	host := r.host
	for retried := false; ; retried = true {
		conn, err := c.connection(ctx, r)
		if err != nil {
			return err
		}
		done := make(chan error, 1)
		go func() { done <- work(conn) }()
		select {
		case err = <-done:
		case <-ctx.Done():
			select {
			case err = <-done:
			case <-time.After(cleanupGrace):
				err = ctx.Err()
			}
		}
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return interrupted(ctx, host)
		case conn.isAlive(ctx):
			return err
		case retried:
			return problem.New("The SSH connection to "+host+" broke",
				"It was lost twice as %s. Check the network and the host's sshd log, then apply again.", conn.target)
		}
	}
}

func (c *Client) connection(ctx context.Context, r route) (*connection, error) {
	host := r.host
	c.mu.Lock()
	state := c.hosts[r]
	if state == nil {
		state = &hostState{lock: make(chan struct{}, 1)}
		c.hosts[r] = state
	}
	c.mu.Unlock()

	select {
	case state.lock <- struct{}{}:
		defer func() { <-state.lock }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return nil, interrupted(ctx, host)
	}
	if c.lifetime.Err() != nil {
		return nil, errors.New("the SSH client is closed")
	}
	if state.connection == nil || state.connection.lifetime.Err() != nil {
		conn, err := c.connect(ctx, r)
		if err != nil && ctx.Err() != nil {
			return nil, interrupted(ctx, host)
		}
		if err != nil {
			return nil, err
		}
		state.connection = conn
	}
	return state.connection, nil
}

func interrupted(ctx context.Context, host string) error {
	return problem.New("SSH to "+host+" was interrupted", "%w. Apply again, with a longer timeout if it ran out.", context.Cause(ctx))
}

const (
	keepAliveInterval = 15 * time.Second
	answerTimeout     = 30 * time.Second
)

// connection is a login with either one SFTP session, which all calls share, or a few commands at
// a time. So sshd's limit of ten sessions is never near.
type connection struct {
	target   *target
	client   *ssh.Client
	files    *sftp.Client
	commands chan struct{} // Holds a token for each that runs.
	lifetime context.Context
	close    context.CancelFunc
}

func (c *Client) connect(ctx context.Context, r route) (_ *connection, err error) {
	t, err := c.target(ctx, r.host)
	if err != nil {
		return nil, err
	}
	tflog.Debug(ctx, "Connecting over SSH", map[string]any{"host": r.host, "address": t.address, "user": t.login.user})
	conn := &connection{target: t}
	conn.lifetime, conn.close = context.WithCancel(c.lifetime)
	defer func() {
		if err != nil {
			conn.close()
		}
	}()
	defer context.AfterFunc(ctx, conn.close)()

	var via dialer = new(net.Dialer)
	if c.bastion != nil {
		bastion, err := c.logIn(ctx, via, c.bastion)
		if err != nil {
			return nil, err
		}
		conn.closeWithConnection(bastion)
		via = bastion
		t.origin += ", through the bastion " + c.bastion.address
	}
	client, err := c.logIn(ctx, via, t)
	if err != nil {
		return nil, err
	}
	conn.closeWithConnection(client)
	conn.client = client
	if r.commands {
		conn.commands = make(chan struct{}, maxCommands)
	} else if conn.files, err = startSFTP(client, t); err != nil {
		return nil, err
	}
	go conn.keepAlive(client)
	return conn, nil
}

func (c *connection) closeWithConnection(client *ssh.Client) {
	context.AfterFunc(c.lifetime, func() { _ = client.Close() })
}

// keepAlive closes a connection that has gone silent, which frees the calls that wait on it. It
// asks sshd and not the SFTP server, which a slow storage may keep busy.
func (c *connection) keepAlive(client *ssh.Client) {
	defer c.close()
	for wait.Sleep(c.lifetime, keepAliveInterval) == nil {
		silence := time.AfterFunc(answerTimeout, c.close)
		_, _, err := client.SendRequest("keepalive@openssh.com", true, nil)
		silence.Stop()
		if err != nil {
			return
		}
	}
}

// isAlive tells a refused operation from a broken connection, and closes the latter.
func (c *connection) isAlive(ctx context.Context) bool {
	reply := make(chan error, 1)
	go func() {
		var err error
		if c.files != nil {
			_, err = c.files.Getwd()
		} else {
			_, _, err = c.client.SendRequest("keepalive@openssh.com", true, nil)
		}
		reply <- err
	}()
	select {
	case <-ctx.Done():
		return true // Others may be using it.
	case err := <-reply:
		if err == nil {
			return true
		}
	case <-time.After(answerTimeout):
	}
	c.close()
	return false
}
