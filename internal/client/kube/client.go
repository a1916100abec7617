// Package kube connects to the one Kubernetes cluster that the configuration names. It never falls
// back to KUBECONFIG, ~/.kube/config, a pod's service account or localhost: what it is used for
// deletes things, and must not do so in whichever cluster the user last looked at.
package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"

	"terraform-provider-pve/internal/base/problem"
)

// FieldManager is the name under which the API server records our writes.
const FieldManager = "terraform-provider-pve"

const (
	requestTimeout = 30 * time.Second
	// client-go's own pings take 45 seconds, which is longer than an outage is waited out.
	pingAfter, pingTimeout = 3 * time.Second, 7 * time.Second
	// One client serves every node of an apply. client-go's default of 5 a second would queue 30
	// drains behind one another and charge the wait to their timeouts.
	requestsPerSecond = 300
	requestBurst      = 600
)

func init() {
	// client-go logs URLs and bodies past Terraform's log and its masking. The zero Logger discards.
	klog.SetLogger(klog.New(nil))
}

// Access says which cluster to use and how to reach it.
type Access struct {
	// Kubeconfig is the text of a kubeconfig, or base64 of it.
	Kubeconfig string
	// ConfigPath is one file, or several separated as in PATH, used when Kubeconfig is empty.
	ConfigPath string
	// Context, Server and TLSServerName override what the kubeconfig says.
	Context, Server, TLSServerName string
}

// Client is a connection to one cluster, safe for concurrent use.
type Client struct {
	apiGroups
	server string
	access Access
}

// New reads the kubeconfig and dials nothing. Its error wraps fs.ErrNotExist when a file is
// missing, which at plan may only mean that the apply has yet to write it.
func New(access Access) (*Client, error) { return newClient(access, requestTimeout) }

func newClient(access Access, timeout time.Duration) (*Client, error) {
	config, err := access.restConfig()
	if err != nil {
		return nil, err
	}
	config.UserAgent = FieldManager
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(requestsPerSecond, requestBurst)
	config.Timeout = timeout
	config.WarningHandlerWithContext = rest.NoWarnings{}

	roundTripper, err := newTransport(config)
	if err != nil {
		return nil, problem.At(access.attribute(), "The kubeconfig's certificates cannot be used",
			"Its CA, client certificate or key is damaged, or the key is not the certificate's. Export the kubeconfig again.")
	}
	groups, err := newAPIGroups(config, &http.Client{Transport: roundTripper, Timeout: timeout})
	if err != nil {
		return nil, problem.At(access.attribute(), "The kubeconfig cannot be used", "%w.", err)
	}
	return &Client{apiGroups: groups, server: config.Host, access: access}, nil
}

// Server returns the API server's URL.
func (c *Client) Server() string { return c.server }

// Kubeconfig is Access.Text.
func (c *Client) Kubeconfig() (string, error) { return c.access.Text() }

func newTransport(config *rest.Config) (http.RoundTripper, error) {
	withoutPlugin := *config
	withoutPlugin.ExecProvider = nil
	settings, err := withoutPlugin.TransportConfig()
	if err != nil {
		return nil, err
	}
	// As in kubectl, credentials in the file win over a plugin.
	if config.ExecProvider != nil && !settings.HasTokenAuth() && !settings.HasBasicAuth() && !settings.HasCertAuth() {
		plugin, err := newExecPlugin(config)
		if err != nil {
			return nil, err
		}
		settings.TLS.GetCertHolder = &transport.GetCertHolder{GetCert: plugin.certificate}
		settings.Wrap(plugin.authenticate)
	}
	settings.Wrap(evictOnce)
	connections, err := newConnections(settings)
	if err != nil {
		return nil, err
	}
	return transport.HTTPWrappersForConfig(settings, connections)
}

// evictOnce hides Retry-After on a refused eviction. client-go would obey it ten times, 100 seconds
// in all, before the caller learned which budget is in the way.
func evictOnce(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err == nil && strings.HasSuffix(req.URL.Path, "/eviction") {
			resp.Header.Del("Retry-After")
		}
		return resp, err
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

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
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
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

// IsUnavailable reports whether the API server gave no answer, or answered that it cannot serve
// now. Waiting may cure that; it does not cure a wrong certificate or a refused login.
func IsUnavailable(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	if _, explained := errors.AsType[*problem.Problem](err); explained {
		return false
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code >= 500 || apierrors.IsTooManyRequests(err)
	}
	_, unanswered := errors.AsType[net.Error](err)
	return unanswered || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.ErrUnexpectedEOF)
}

// Explain turns a failed request into a problem that names the server and the way out. The action
// completes "could not", as in "read Node w-1".
func (c *Client) Explain(action string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if p, explained := errors.AsType[*problem.Problem](err); explained {
		return p
	}
	summary, advice := c.diagnose(err)
	return problem.New(summary, "Could not %s at %s: %w.\n\n%s", action, c.server, err, advice)
}

func (c *Client) diagnose(err error) (summary, advice string) {
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case wrongName:
		return "The Kubernetes API server's certificate is for another name",
			`Set kubernetes.tls_server_name to a name that it holds, usually "kubernetes".`
	case untrusted:
		return "The Kubernetes API server's certificate is not trusted",
			"The kubeconfig may be another cluster's, or older than a rebuild of this one. Export it again."
	case apierrors.IsUnauthorized(err):
		return "Kubernetes refused the kubeconfig's credentials", "They may have expired. Export the kubeconfig again."
	case apierrors.IsForbidden(err):
		return "Kubernetes refused the request",
			"Retiring a node takes get, list, patch and delete on nodes; list and delete on pods; create on pods/eviction; " +
				"list on poddisruptionbudgets and volumeattachments; and get on persistentvolumeclaims. Grant these to the kubeconfig's user."
	case !IsUnavailable(err):
		return "A Kubernetes request failed", "Correct what the API server reports, then try again."
	case c.onLoopback():
		return "The Kubernetes API server cannot be reached",
			"That address is this machine. Start the tunnel, or set kubernetes.server to the cluster's address: some distributions write 127.0.0.1 into their kubeconfigs."
	}
	return "The Kubernetes API server cannot be reached",
		"Check that the control plane is up, or set kubernetes.server to an address that this machine can reach."
}

func (c *Client) onLoopback() bool {
	u, err := url.Parse(c.server)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}
