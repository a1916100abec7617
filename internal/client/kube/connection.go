package kube

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/transport"
)

// connections gives up a connection whose API server has stopped serving. A load balancer keeps it open
// when that control plane leaves etcd or loses power, while a new one would reach another control plane.
type connections struct {
	// template is never used itself, since a clone of a used transport would share its HTTP/2 connections.
	template *http.Transport
	current  atomic.Pointer[http.Transport]
}

func newConnections(settings *transport.Config) (*connections, error) {
	tlsConfig, err := transport.TLSConfigFor(settings)
	if err != nil {
		return nil, err
	}
	c := &connections{template: utilnet.SetOldTransportDefaults(&http.Transport{
		Proxy:              settings.Proxy,
		DialContext:        (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:    tlsConfig,
		DisableCompression: settings.DisableCompression,
		// For a proxy that speaks only HTTP/1.1.
		MaxIdleConnsPerHost: 25,
		ForceAttemptHTTP2:   true,
		// client-go's own pings take 45 seconds, which is longer than an outage is waited out.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 3 * time.Second, PingTimeout: 7 * time.Second},
	})}
	c.current.Store(c.template.Clone())
	return c, nil
}

func (c *connections) RoundTrip(req *http.Request) (*http.Response, error) {
	used := c.current.Load()
	resp, err := used.RoundTrip(req)
	if (err != nil || resp.StatusCode >= http.StatusInternalServerError) && c.current.CompareAndSwap(used, c.template.Clone()) {
		used.CloseIdleConnections()
	}
	return resp, err
}
