package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-pve/internal/base/problem"
)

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
