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

type certificateFile struct{ Filename, Fingerprint, PEM Text }

// rootCAFile is empty if a proxy keeps the call from Proxmox, or the host lists no CA.
func (c *Client) rootCAFile(ctx context.Context) (certificateFile, error) {
	var files []certificateFile
	// Whichever host answers is up, which no named one need be.
	err := c.Get(ctx, "/nodes/localhost/certificates/info", nil, &files)
	if i := slices.IndexFunc(files, func(f certificateFile) bool { return f.Filename == "pve-root-ca.pem" }); i >= 0 {
		return files[i], nil
	}
	if IsForbidden(err) || hasStatus(err, http.StatusNotImplemented) {
		err = nil
	}
	return certificateFile{}, err
}

// Identity tells this cluster from any other: the start of its root CA's fingerprint. All its hosts
// share that CA, whatever certificate they serve, and any user may read it. It may be empty.
func (c *Client) Identity(ctx context.Context) (string, error) {
	file, err := c.rootCAFile(ctx)
	if digits := strings.ReplaceAll(string(file.Fingerprint), ":", ""); len(digits) >= identityDigits {
		return strings.ToLower(digits[:identityDigits]), nil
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
	file, err := c.rootCAFile(ctx)
	own, unreadable := Trust{}.WithCAs(string(file.PEM))
	signed := func(chain []*x509.Certificate) bool { return chain[0].CheckSignatureFrom(own.Authorities[0]) == nil }
	if unreadable != nil || !slices.ContainsFunc(c.PresentedChains(), signed) {
		return nil, err
	}
	return own.Authorities[0], nil
}

// Pins tells whether a certificate is among the fingerprints.
func (t Trust) Pins(certificate *x509.Certificate) bool {
	return slices.Contains(t.Fingerprints, sha256.Sum256(certificate.Raw))
}
