package ssh

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/base/wait"
)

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
