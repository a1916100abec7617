package proxmox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
)

const (
	connectTimeout = 10 * time.Second
	// pveproxy closes a connection after five idle seconds, and a write must not race that.
	idleTimeout = 3 * time.Second
	// The listing of a cluster with 10,000 guests takes about 5 MiB.
	replyLimit = 32 << 20
	loginPath  = "/access/ticket"
)

var errReplyTooLarge = errors.New("the reply is larger than 32 MiB")

// newNetwork speaks HTTP/1.1 only, because some of Proxmox's errors exist only as a reason phrase.
func newNetwork(cfg Config, endpoint Endpoint) *http.Transport {
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:       cfg.Trust.tlsConfig(endpoint.hostname()),
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: cfg.ReplyTimeout,
		IdleConnTimeout:       idleTimeout,
		MaxIdleConnsPerHost:   32,
	}
}

// RoundTrip is the transport under bpg's client. It hands back only whole, successful replies.
func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	x := req.Context().Value(exchangeKey{}).(*exchange)
	login := req.URL.Path == apiRoot+loginPath && x.request.path != loginPath

	var (
		resp *http.Response
		sent bool
		err  error
	)
	if login {
		resp, err = s.logIn(req, request{method: req.Method, path: loginPath})
	} else {
		resp, sent, err = s.roundTrip(req, x.request)
	}
	if err != nil {
		x.failure = &failure{request: x.request, endpoint: s.endpoint, sent: sent, login: login, cause: err}
		x.stop()
	} else if cookie := req.Header.Get("Cookie"); cookie != "" {
		s.ticket.Store(&ticket{cookie: cookie, used: time.Now()})
	}
	return resp, err
}

func (s *server) logIn(req *http.Request, r request) (*http.Response, error) {
	s.mu.Lock()
	refused := s.refusedLogin
	s.mu.Unlock()
	if refused != nil {
		return nil, refused
	}
	resp, _, err := s.roundTrip(req, r)
	if hasStatus(err, http.StatusUnauthorized) || errors.Is(err, errSecondFactor) {
		s.mu.Lock()
		s.refusedLogin = err
		s.mu.Unlock()
	}
	return resp, err
}

func (s *server) roundTrip(req *http.Request, r request) (resp *http.Response, sent bool, err error) {
	ctx := req.Context()
	if r.upload == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.config.ReplyTimeout)
		defer cancel()
	}
	// net/http asks for a second connection only if it wrote nothing of a write to the first.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})

	began, status := time.Now(), 0
	defer func() {
		tflog.Debug(ctx, "Proxmox request", map[string]any{
			"method": r.method, "path": r.path, "status": status, "duration_ms": time.Since(began).Milliseconds(),
		})
	}()

	resp, err = s.network.RoundTrip(s.addProxySettings(req.Clone(ctx)))
	if err != nil {
		return nil, connected.Load(), err
	}
	status = resp.StatusCode
	s.handshake.Store(resp.TLS)
	body, err := io.ReadAll(io.LimitReader(resp.Body, replyLimit+1))
	_ = resp.Body.Close()
	switch {
	case err != nil:
	case len(body) > replyLimit:
		err = errReplyTooLarge
	default:
		err = checkReply(r, resp, body)
	}
	if err != nil {
		return nil, true, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, true, nil
}

// addProxySettings adds what bpg's client has no place for: a reverse proxy's path and headers.
func (s *server) addProxySettings(req *http.Request) *http.Request {
	escaped := (&url.URL{Path: s.endpoint.prefix}).EscapedPath() + req.URL.EscapedPath()
	req.URL.Path, req.URL.RawPath = s.endpoint.prefix+req.URL.Path, escaped
	if s.config.UserAgent != "" {
		req.Header.Set("User-Agent", s.config.UserAgent)
	}
	for name, value := range s.config.Headers {
		if strings.EqualFold(name, "Host") {
			req.Host = value
		} else {
			req.Header.Set(name, value)
		}
	}
	return req
}

const longestPlainMessage = 500

var (
	errSecondFactor = errors.New("the account needs a second factor")
	pageTitle       = regexp.MustCompile(`(?is)<title[^>]*>([^<]{1,120})</title>`)
)

// foreignReply is an answer from something that is not the Proxmox API.
type foreignReply struct {
	what string
	// refusal is set when the status says that a reverse proxy could not reach Proxmox. Any other
	// status is the proxy's own opinion and must not pass for Proxmox's.
	refusal error
}

func (e *foreignReply) Error() string { return "it answered with " + e.what }

func (e *foreignReply) Unwrap() error { return e.refusal }

// checkReply returns nil for a successful reply of the Proxmox API.
func checkReply(r request, resp *http.Response, body []byte) error {
	body = bytes.TrimSpace(body)
	status := resp.StatusCode
	reason := strings.TrimSpace(strings.TrimPrefix(resp.Status, strconv.Itoa(status)))
	var fields struct {
		Data    json.RawMessage `json:"data"`
		Total   Int             `json:"total"`
		Message string          `json:"message"`
		Errors  map[string]Text `json:"errors"`
	}
	isJSON := json.Unmarshal(body, &fields) == nil
	refusal := &APIError{Status: status, Message: reason, Method: r.method, Path: r.path}

	switch {
	case status >= 300 && status < 400:
		// A login portal's query holds session state.
		target, _, _ := strings.Cut(resp.Header.Get("Location"), "?")
		return &foreignReply{what: fmt.Sprintf("a redirect to %.200q", target)}
	case bytes.HasPrefix(body, []byte("<")):
		foreign := &foreignReply{what: fmt.Sprintf("an HTML page (HTTP %d)", status)}
		if title := pageTitle.FindSubmatch(body); title != nil {
			foreign.what = fmt.Sprintf("an HTML page titled %q (HTTP %d)", bytes.TrimSpace(title[1]), status)
		}
		if isGatewayStatus(status) {
			foreign.refusal = refusal
		}
		return foreign
	case status < 300 && (!isJSON || fields.Data == nil):
		return &foreignReply{what: fmt.Sprintf("something other than the API's JSON (HTTP %d)", status)}
	case status < 300 && r.path == loginPath:
		return checkLogin(fields.Data)
	case status < 300:
		return nil
	case isJSON:
		refusal.Message = cmp.Or(strings.TrimSpace(fields.Message), reason)
	case len(body) > 0 && len(body) <= longestPlainMessage:
		refusal.Message = string(body)
		if !strings.Contains(refusal.Message, reason) {
			refusal.Message = reason + ": " + refusal.Message
		}
	}
	if len(fields.Errors) > 0 {
		refusal.Params = make(map[string]string, len(fields.Errors))
		for name, text := range fields.Errors {
			refusal.Params[name] = strings.TrimSpace(string(text))
		}
	}
	return refusal
}

func checkLogin(data json.RawMessage) error {
	var login struct{ NeedTFA Bool }
	if json.Unmarshal(data, &login) == nil && login.NeedTFA {
		return &localError{errSecondFactor}
	}
	return nil
}
