package proxmox

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bpg/terraform-provider-proxmox/proxmox/api"
)

// A ticket lasts two hours.
const ticketRenewal = time.Hour

// server is one endpoint and our session with it.
type server struct {
	endpoint Endpoint
	config   Config
	network  http.RoundTripper
	// member tells that the endpoint is known to be of our cluster, as the first is by definition.
	member atomic.Bool
	ticket atomic.Pointer[ticket]
	// handshake is that of the last reply.
	handshake atomic.Pointer[tls.ConnectionState]

	mu      sync.Mutex
	session api.Client
	begun   time.Time
	// refusedLogin keeps a wrong password from being tried once per resource, which locks accounts.
	refusedLogin error
}

// attempt sends the request to this endpoint. It is sent again only after a 401, which Proxmox
// answers before it does any work.
func (s *server) attempt(ctx context.Context, r request) (envelope, *failure) {
	var expired api.Client
	for {
		session, err := s.currentSession(expired)
		if err != nil {
			return envelope{}, &failure{request: r, endpoint: s.endpoint, cause: &localError{err}}
		}
		reply, f := s.exchange(ctx, session, r)
		if f == nil || f.status() != http.StatusUnauthorized || f.login || s.config.Token != "" || expired != nil {
			return reply, f
		}
		expired = session
	}
}

// currentSession replaces bpg's client when its ticket is old, since it never logs in twice.
func (s *server) currentSession(expired api.Client) (api.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil && s.session != expired && time.Since(s.begun) < ticketRenewal {
		return s.session, nil
	}
	credentials := api.Credentials{TokenCredentials: &api.TokenCredentials{APIToken: s.config.Token}}
	if s.config.Token == "" {
		credentials = api.Credentials{UserCredentials: &api.UserCredentials{Username: s.config.Username, Password: s.config.Password}}
	}
	connection, err := api.NewConnection(s.endpoint.origin(), false, "")
	if err != nil {
		return nil, err
	}
	session, err := api.NewClient(credentials, connection)
	if err != nil {
		return nil, err
	}
	// The stock transport writes tokens and bodies to the debug log.
	session.HTTP().Transport = s
	s.session, s.begun = session, time.Now()
	return session, nil
}

// exchange carries one attempt through bpg's client, which flattens refusals into text and
// retries by rules of its own. The transport leaves the failure here and stops it instead.
type exchange struct {
	request request
	stop    context.CancelFunc
	failure *failure
}

type exchangeKey struct{}

func (s *server) exchange(ctx context.Context, session api.Client, r request) (envelope, *failure) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	x := &exchange{request: r, stop: stop}

	var body any = struct{ Form form }{form(r.params)}
	if u := r.upload; u != nil {
		file, err := u.open()
		if err != nil {
			return envelope{}, &failure{request: r, endpoint: s.endpoint, cause: &localError{err}}
		}
		defer func() { _ = file.Close() }()
		// Proxmox refuses chunked bodies.
		length := int64(len(u.head)+len(u.tail)) + u.size
		reader := io.MultiReader(bytes.NewReader(u.head), file, bytes.NewReader(u.tail))
		body = &api.MultiPartData{Boundary: u.boundary, Reader: reader, Size: &length}
	}

	// Given nothing to decode into, bpg would log the reply.
	var reply envelope
	err := session.DoRequest(context.WithValue(ctx, exchangeKey{}, x), r.method, strings.TrimPrefix(r.path, "/"), body, &reply)
	switch {
	case err == nil:
		return reply, nil
	case x.failure != nil:
		return envelope{}, x.failure
	default:
		return envelope{}, &failure{request: r, endpoint: s.endpoint, cause: &localError{err}}
	}
}

// form passes url.Values through bpg's encoder, which takes only structs.
type form url.Values

func (f form) EncodeValues(_ string, into *url.Values) error {
	maps.Copy(*into, f)
	return nil
}

// localError is a failure that no network and no endpoint is to blame for.
type localError struct{ error }

func (e *localError) Unwrap() error { return e.error }
