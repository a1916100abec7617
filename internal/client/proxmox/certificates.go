package proxmox

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"net/http"
	"slices"
	"strings"
)

// identityDigits is enough of a fingerprint to tell clusters apart, and few enough to type.
const identityDigits = 16

// Identity tells this cluster from any other: the start of its root CA's fingerprint. All its hosts
// share that CA, whatever certificate they serve, and any user may read it. It is empty if a proxy
// keeps the call from Proxmox, or the host lists no CA.
func (c *Client) Identity(ctx context.Context) (string, error) {
	var certificates []struct{ Filename, Fingerprint Text }
	// Whichever host answers is up, which no named one need be.
	err := c.Get(ctx, "/nodes/localhost/certificates/info", nil, &certificates)
	if IsForbidden(err) || hasStatus(err, http.StatusNotImplemented) {
		return "", nil
	}
	for _, certificate := range certificates {
		if digits := strings.ReplaceAll(string(certificate.Fingerprint), ":", ""); certificate.Filename == "pve-root-ca.pem" && len(digits) >= identityDigits {
			return strings.ToLower(digits[:identityDigits]), nil
		}
	}
	return "", err
}

// PresentedChains returns the chains, leaf first, with which the endpoints have answered so far. Each has passed the client's Trust.
func (c *Client) PresentedChains() (chains [][]*x509.Certificate) {
	for _, s := range c.servers {
		if state := s.handshake.Load(); state != nil {
			chains = append(chains, state.PeerCertificates)
		}
	}
	return chains
}

// RootCA returns the cluster's own CA if it signed a certificate that an endpoint has presented, or else nil.
func (c *Client) RootCA(ctx context.Context) (*x509.Certificate, error) {
	var files []struct{ Filename, PEM Text }
	err := c.Get(ctx, "/nodes/localhost/certificates/info", nil, &files)
	if IsForbidden(err) || hasStatus(err, http.StatusNotImplemented) { // A proxy keeps the call from Proxmox.
		return nil, nil
	}
	for _, file := range files {
		own, unreadable := Trust{}.WithCAs(string(file.PEM))
		if file.Filename != "pve-root-ca.pem" || unreadable != nil {
			continue
		}
		root := own.Authorities[0]
		if slices.ContainsFunc(c.PresentedChains(), func(chain []*x509.Certificate) bool { return chain[0].CheckSignatureFrom(root) == nil }) {
			return root, nil
		}
	}
	return nil, err
}

// Pins tells whether a certificate is among the fingerprints.
func (t Trust) Pins(certificate *x509.Certificate) bool {
	return slices.Contains(t.Fingerprints, sha256.Sum256(certificate.Raw))
}
