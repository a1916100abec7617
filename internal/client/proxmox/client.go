// Package proxmox speaks to the Proxmox VE API. It is the only package that imports bpg's client,
// which it runs over a transport of its own.
package proxmox

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

// Proxmox itself gives up on another host after 30 s, and says so in time.
const defaultReplyTimeout = time.Minute

// Config says where Proxmox is and how to prove who we are.
type Config struct {
	// Endpoints are hosts of one cluster, in order of preference, in any form ParseEndpoint takes.
	Endpoints []string
	// Token is user@realm!name=secret. Without it, Username and Password are used.
	Token              string
	Username, Password string
	// CredentialSource names the argument or variable to correct when Proxmox refuses them.
	CredentialSource string
	Trust            Trust
	// Headers go with every request, for a reverse proxy that has a login of its own.
	Headers   map[string]string
	UserAgent string
	// ReplyTimeout bounds the wait for one reply. Zero means a minute.
	ReplyTimeout time.Duration
}

// Trust says which server certificates are accepted. The zero value trusts the system's CAs.
type Trust struct {
	// CAs replace the system's.
	CAs *x509.CertPool
	// Authorities lists the same CAs, for those who are to trust them too.
	Authorities []*x509.Certificate
	// Fingerprints, if any, are the only certificates accepted, whatever their issuer and names.
	Fingerprints []Fingerprint
	Insecure     bool
}

// Client is safe for concurrent use.
type Client struct {
	servers            []*server
	preferred          atomic.Int32
	unverifiedFallback atomic.Pointer[server] // a fallback that answered without being known as a member
	slots              slots
	taskTimes          sync.Map // by kind of task: time.Duration
}

// New returns a client without dialling anything.
func New(cfg Config) (*Client, error) {
	if len(cfg.Endpoints) == 0 {
		return nil, errors.New("no Proxmox endpoint is given")
	}
	if cfg.Token == "" && (cfg.Username == "" || cfg.Password == "") {
		return nil, errors.New("neither an API token nor a username and password are given")
	}
	cfg.ReplyTimeout = cmp.Or(cfg.ReplyTimeout, defaultReplyTimeout)
	c := &Client{}
	for _, text := range cfg.Endpoints {
		endpoint, err := ParseEndpoint(text)
		if err != nil {
			return nil, fmt.Errorf("the Proxmox endpoint is not valid: %w", err)
		}
		c.servers = append(c.servers, &server{endpoint: endpoint, config: cfg, network: newNetwork(cfg, endpoint)})
	}
	c.servers[0].member.Store(true)
	return c, nil
}

// Path joins segments into an API path, escaping each.
func Path(segments ...any) string {
	var path strings.Builder
	for _, segment := range segments {
		text := url.PathEscape(fmt.Sprint(segment))
		if text == "." || text == ".." {
			text = strings.ReplaceAll(text, ".", "%2E")
		}
		path.WriteString("/" + text)
	}
	return path.String()
}

// Get reads path, which lies below /api2/json and is already escaped, and decodes the reply's
// data into out unless that is nil.
func (c *Client) Get(ctx context.Context, path string, params url.Values, out any) error {
	return c.do(ctx, request{method: http.MethodGet, path: path, params: params}, out)
}

// Post is like Get, but is never sent again once it may have arrived.
func (c *Client) Post(ctx context.Context, path string, params url.Values, out any) error {
	return c.do(ctx, request{method: http.MethodPost, path: path, params: params}, out)
}

// Put is like Post.
func (c *Client) Put(ctx context.Context, path string, params url.Values, out any) error {
	return c.do(ctx, request{method: http.MethodPut, path: path, params: params}, out)
}

// Delete is like Post.
func (c *Client) Delete(ctx context.Context, path string, params url.Values, out any) error {
	return c.do(ctx, request{method: http.MethodDelete, path: path, params: params}, out)
}

type request struct {
	method, path string
	params       url.Values
	upload       *uploadBody
	// leftoverWarning warns of what Proxmox has done before it starts the task, and leaves if it does not get that far.
	leftoverWarning *problem.Problem
}

type uploadBody struct {
	boundary   string
	head, tail []byte
	size       int64
	open       func() (io.ReadCloser, error)
}

func (r request) String() string { return r.method + " " + r.path }

func (r request) isRead() bool { return r.method == http.MethodGet }

func (r request) asksAgent() bool { return strings.Contains(r.path, "/agent/") }

// host returns the host that does the work, or "" when the endpoint itself does.
func (r request) host() string {
	rest, found := strings.CutPrefix(r.path, "/nodes/")
	if !found {
		return ""
	}
	host, _, _ := strings.Cut(rest, "/")
	return host
}

type envelope struct {
	Data json.RawMessage `json:"data"`
	// Total is the full length of a paged listing.
	Total Int `json:"total"`
}

func (e envelope) decode(r request, out any) error {
	if out == nil || len(e.Data) == 0 {
		return nil
	}
	if err := json.Unmarshal(e.Data, out); err != nil {
		return problem.New("Proxmox sent a reply that the provider cannot read",
			"%s: %w. Report this to the provider's developers, with the Proxmox version.", r, err)
	}
	return nil
}

func (c *Client) do(ctx context.Context, r request, out any) error {
	return r.retry(ctx, func() error { return c.doOnce(ctx, r, out) })
}

func (c *Client) doOnce(ctx context.Context, r request, out any) error {
	r.path = "/" + strings.TrimPrefix(r.path, "/")
	reply, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	return reply.decode(r, out)
}

// WithToken returns a client for the same endpoints that logs in with another token.
func (c *Client) WithToken(id, secret string) (*Client, error) {
	config := c.servers[0].config
	config.Token, config.Username, config.Password = id+"="+secret, "", ""
	config.CredentialSource = "the issued token"
	return New(config)
}

// APIURL is the first endpoint, with /api2/json.
func (c *Client) APIURL() string { return c.servers[0].endpoint.APIURL() }

func (c *Client) Trust() Trust { return c.servers[0].config.Trust }

// A host has three API workers, and each does one thing at a time.
const (
	// Reads are quick, so their bound only matters above Terraform's default parallelism.
	readsPerHost = 10
	// A write can hold a worker for ten seconds while it waits for a lock.
	writesPerHost = 4
	// A guest agent that does not answer holds a worker for three seconds. One stays free for other calls.
	agentCallsPerHost = 2
	// The endpoint handles every upload itself, spends a second or two on one for another host, and
	// hangs up on an upload that has waited five. So uploads share their queues across hosts.
	smallUploads = 2
	// Images have their own queue, so that no seed waits minutes behind one.
	largeUploads = 1
	largeUpload  = 16 << 20
)

// slots bounds the requests in flight.
type slots struct {
	queues sync.Map // queue to chan struct{}
}

type queue struct {
	kind, host string
	size       int
}

func (r request) queue() queue {
	switch {
	case r.upload != nil && r.upload.size > largeUpload:
		return queue{"large upload", "", largeUploads}
	case r.upload != nil:
		return queue{"upload", "", smallUploads}
	case r.asksAgent():
		return queue{"agent", r.host(), agentCallsPerHost}
	case r.isRead():
		return queue{"read", r.host(), readsPerHost}
	}
	return queue{"write", r.host(), writesPerHost}
}

func (s *slots) take(ctx context.Context, r request) (release func(), err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	q := r.queue()
	stored, _ := s.queues.LoadOrStore(q, make(chan struct{}, q.size))
	return wait.Acquire(ctx, stored.(chan struct{}))
}
