package proxmox

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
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
	pemCertificate       = regexp.MustCompile(`-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----`)
	pemFiller            = regexp.MustCompile(`\s|\\[rn]`)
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
	blocks := pemCertificate.FindAllStringSubmatch(text, -1)
	switch {
	case len(blocks) == 0 && strings.Contains(text, "PRIVATE KEY"):
		return t, errors.New("it holds a private key, not a certificate; use /etc/pve/pve-root-ca.pem from any host")
	case len(blocks) == 0:
		return t, errors.New("it holds no PEM certificate; use /etc/pve/pve-root-ca.pem from any host")
	}
	t.CAs, t.Authorities = x509.NewCertPool(), nil
	for i, block := range blocks {
		var certificate *x509.Certificate
		der, err := base64.StdEncoding.DecodeString(pemFiller.ReplaceAllString(block[1], ""))
		if err == nil {
			certificate, err = x509.ParseCertificate(der)
		}
		if err != nil {
			return t, fmt.Errorf("its certificate number %d is damaged (%w); copy it again", i+1, err)
		}
		t.CAs.AddCert(certificate)
		t.Authorities = append(t.Authorities, certificate)
	}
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
