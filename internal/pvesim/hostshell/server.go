package hostshell

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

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
