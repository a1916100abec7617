// Package siteenv plays the services of a company's network: a forward proxy and an OIDC issuer.
package siteenv

import (
	"context"
	"encoding/base64"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"
)

// Proxy is an HTTP proxy that wants a login, and that dials only the test's own servers.
type Proxy struct {
	Username, Password string
	// Routes has, by the host and port that a client asks for, the address to dial.
	Routes map[string]string

	mu    sync.Mutex
	asked map[string]bool
}

// Asked lists the hosts and ports that clients have asked for since the last call, with or without a route.
func (p *Proxy) Asked() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer clear(p.asked)
	return slices.Sorted(maps.Keys(p.asked))
}

func (p *Proxy) note(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.asked == nil {
		p.asked = map[string]bool{}
	}
	p.asked[target] = true
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target := r.Host
	if _, _, err := net.SplitHostPort(target); err != nil {
		target += ":80"
	}
	p.note(target)
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", p.Routes[target])
	}
	switch {
	case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(p.Username+":"+p.Password)):
		w.Header().Set("Proxy-Authenticate", `Basic realm="proxy"`)
		w.WriteHeader(http.StatusProxyAuthRequired)
	case p.Routes[target] == "":
		w.WriteHeader(http.StatusForbidden)
	case r.Method != http.MethodConnect:
		forward := httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
		forward.ServeHTTP(w, r)
	default:
		server, err := dial(r.Context(), "", "")
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		tunnel(w, server)
	}
}

func tunnel(w http.ResponseWriter, server net.Conn) {
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, buffered)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
