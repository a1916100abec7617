// Package etcd runs a real etcd cluster on loopback, with mutual TLS.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/pvesim/kubesim/pki"
)

// Cluster is a running etcd. It ends with its group.
type Cluster struct {
	Members   []*Member
	Authority *pki.Authority
	// Client is accepted by every member. The files hold the same, for other programs.
	Client                           pki.Pair
	CAFile, CertificateFile, KeyFile string

	group *daemon.Group
	dir   string
	// moreURLs are where members listen for clients, besides their ClientURL.
	moreURLs []string
}

type Member struct {
	Name, ClientURL, PeerURL string
	Process                  *daemon.Process
}

// SocketURL names a file in the group's directory, which keeps other users out. etcd wants it to look like a host and a port.
const SocketURL = "unix://etcd:2379"

// Start runs one member for each name and waits until all are healthy.
func Start(ctx context.Context, group *daemon.Group, names ...string) (*Cluster, error) {
	return start(ctx, group, names)
}

// StartWithSocket runs a lone member, which the group's other programs also reach at SocketURL.
// That has no TLS, behind which etcd serves gRPC by a slower path.
func StartWithSocket(ctx context.Context, group *daemon.Group, name string) (*Cluster, error) {
	return start(ctx, group, []string{name}, SocketURL)
}

func start(ctx context.Context, group *daemon.Group, names []string, moreURLs ...string) (*Cluster, error) {
	dir, err := os.MkdirTemp(group.Dir, "etcd-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{group: group, dir: dir, moreURLs: moreURLs}
	if err := c.writeCertificates(dir); err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := c.Expect(name); err != nil {
			return nil, err
		}
	}
	for _, m := range c.Members {
		if err := c.Run(m); err != nil {
			return nil, err
		}
	}
	return c, c.awaitHealthy(ctx)
}

// Expect adds to Members one that has its addresses and does not run yet.
func (c *Cluster) Expect(name string) error {
	ports, err := c.group.Ports(2)
	if err != nil {
		return err
	}
	c.Members = append(c.Members, &Member{
		Name:      name,
		ClientURL: fmt.Sprintf("https://127.0.0.1:%d", ports[0]),
		PeerURL:   fmt.Sprintf("https://127.0.0.1:%d", ports[1]),
	})
	return nil
}

// Run starts a member's process on the data that it has, with any more flags.
func (c *Cluster) Run(m *Member, flags ...string) (err error) {
	m.Process, err = c.group.Start("etcd", append(c.args(m), flags...)...)
	return err
}

func (c *Cluster) DataDir(m *Member) string { return filepath.Join(c.dir, m.Name+".etcd") }

func (c *Cluster) writeCertificates(dir string) (err error) {
	if c.Authority, err = pki.NewAuthority("etcd-ca"); err != nil {
		return err
	}
	if c.Client, err = c.Authority.Issue("etcd"); err != nil {
		return err
	}
	ca, leaf := filepath.Join(dir, "ca"), filepath.Join(dir, "etcd")
	c.CAFile, c.CertificateFile, c.KeyFile = ca+".crt", leaf+".crt", leaf+".key"
	return errors.Join(c.Authority.Write(ca), c.Client.Write(leaf))
}

func (c *Cluster) args(m *Member) []string {
	var peers []string
	for _, peer := range c.Members {
		peers = append(peers, peer.Name+"="+peer.PeerURL)
	}
	args := []string{
		"--name=" + m.Name,
		"--data-dir=" + c.DataDir(m),
		"--listen-client-urls=" + strings.Join(append([]string{m.ClientURL}, c.moreURLs...), ","),
		"--advertise-client-urls=" + m.ClientURL,
		"--listen-peer-urls=" + m.PeerURL, "--initial-advertise-peer-urls=" + m.PeerURL,
		"--initial-cluster=" + strings.Join(peers, ","),
		"--unsafe-no-fsync",
	}
	for _, side := range []string{"--", "--peer-"} {
		args = append(args, side+"client-cert-auth", side+"trusted-ca-file="+c.CAFile,
			side+"cert-file="+c.CertificateFile, side+"key-file="+c.KeyFile)
	}
	if len(peers) == 1 { // A lone member cannot lose an election, so it need not wait long for one.
		args = append(args, "--heartbeat-interval=100", "--election-timeout=500")
	}
	return args
}

// HTTPClient can call every member's health check and JSON gateway.
func (c *Cluster) HTTPClient() (*http.Client, error) {
	config, err := c.Authority.ClientTLS(c.Client)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}, err
}

func (c *Cluster) awaitHealthy(ctx context.Context) error {
	client, err := c.HTTPClient()
	if err != nil {
		return err
	}
	for _, m := range c.Members {
		err := m.Process.Await(ctx, func(ctx context.Context) error {
			req, err := http.NewRequestWithContext(ctx, http.MethodGet, m.ClientURL+"/health", http.NoBody)
			if err != nil {
				return err
			}
			resp, err := client.Do(req)
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if resp.StatusCode != http.StatusOK {
				return fmt.Errorf("/health answers %s", resp.Status)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
