package proxmox

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/certificate"
	"terraform-provider-pve/internal/base/textfile"
)

// Fingerprint is the SHA-256 hash of a certificate.
type Fingerprint [sha256.Size]byte

// String spells it as Proxmox shows it.
func (f Fingerprint) String() string {
	return strings.ReplaceAll(fmt.Sprintf("% X", f[:]), " ", ":")
}

var (
	fingerprintLabel     = regexp.MustCompile(`(?i)sha-?256|fingerprint|0x`)
	fingerprintSeparator = regexp.MustCompile(`[\s:=/,;()"'-]`)
)

// ParseFingerprints reads one or more fingerprints in hex, in either case, with any separators
// and with or without the label that openssl prints.
func ParseFingerprints(text string) ([]Fingerprint, error) {
	digits := fingerprintSeparator.ReplaceAllString(fingerprintLabel.ReplaceAllString(textfile.TrimLines(text), ""), "")
	raw, err := hex.DecodeString(digits)
	if err != nil || len(raw) == 0 || len(raw)%sha256.Size != 0 {
		return nil, errors.New("it is not a SHA-256 fingerprint, which has 32 pairs of hex digits; `pvenode cert info` on the host prints it")
	}
	var list []Fingerprint
	for one := range slices.Chunk(raw, sha256.Size) {
		list = append(list, Fingerprint(one))
	}
	return list, nil
}

// WithCAs returns t with the PEM certificates of a text, also when a heredoc has indented them or a
// CI variable has folded them into one line.
func (t Trust) WithCAs(text string) (Trust, error) {
	authorities, err := certificate.Parse(text)
	if err != nil {
		return t, fmt.Errorf("%w. Proxmox's own CA is /etc/pve/pve-root-ca.pem on any host", err)
	}
	t.CAs, t.Authorities = certificate.Pool(authorities), authorities
	return t, nil
}

type untrustedError struct {
	fingerprint Fingerprint
	reason      error
}

func (e *untrustedError) Error() string { return e.reason.Error() }

func (e *untrustedError) Unwrap() error { return e.reason }

func (t Trust) tlsConfig(hostname string) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, // VerifyConnection verifies, and knows about pins.
		VerifyConnection: func(state tls.ConnectionState) error {
			return t.verify(hostname, state)
		},
	}
}

func (t Trust) verify(hostname string, state tls.ConnectionState) error {
	leaf := state.PeerCertificates[0]
	fingerprint := Fingerprint(sha256.Sum256(leaf.Raw))
	if t.Insecure || slices.Contains(t.Fingerprints, fingerprint) {
		return nil
	}
	options := x509.VerifyOptions{DNSName: hostname, Roots: t.CAs, Intermediates: x509.NewCertPool()}
	// net/http also uses this configuration for a proxy that HTTPS_PROXY names with https://.
	if state.ServerName != "" && !strings.EqualFold(state.ServerName, strings.TrimSuffix(hostname, ".")) {
		options.DNSName, options.Roots = state.ServerName, nil
	} else if len(t.Fingerprints) > 0 {
		return &untrustedError{fingerprint, errors.New("it matches none in tls_fingerprint, which must list the certificate of each endpoint")}
	}
	for _, intermediate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := leaf.Verify(options); err != nil {
		return &untrustedError{fingerprint, err}
	}
	return nil
}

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
