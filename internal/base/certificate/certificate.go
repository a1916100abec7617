// Package certificate reads the certificates and keys that users give as PEM text, as base64 of it, or as a path.
// Its errors are clauses that end with the way out, and never quote what was read. That of a missing file wraps fs.ErrNotExist.
package certificate

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/base/textfile"
)

// LimitMiB is about four times what a bundle of every public CA takes.
const LimitMiB = 1

const (
	marker = "-----BEGIN"
	// A longer value is no path, but a certificate or a key that has lost its first line.
	longestPath = 1024
)

var (
	block = regexp.MustCompile(`-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----`)
	// filler is what a heredoc's indentation, or a CI variable that is folded into one line, adds.
	filler = regexp.MustCompile(`\s|\\[rn]`)
	// A key's base64 has no dot, so what ends in an extension is safe to quote.
	fileName = regexp.MustCompile(`^.{1,200}\.[A-Za-z][A-Za-z0-9-]{1,8}$`)
)

// ReadCA returns the certificates of a value as clean PEM, without the comments and keys around them.
func ReadCA(value string) (string, error) {
	certificates, err := Read(value)
	return Encode(certificates...), err
}

// Read is ReadCA for a caller that wants them parsed.
func Read(value string) ([]*x509.Certificate, error) {
	text, err := Load(value)
	if err != nil {
		return nil, err
	}
	return Parse(text)
}

// IsPath tells whether Load would open a file.
func IsPath(value string) bool {
	_, path, _ := classify(value)
	return path != ""
}

// Load returns the text that a value is, encodes or names, whether that is a certificate or a key.
func Load(value string) (string, error) {
	text, path, err := classify(value)
	if path == "" {
		return text, err
	}
	if text, err = textfile.Read(path, LimitMiB); err != nil {
		if fileName.MatchString(path) {
			err = fmt.Errorf("%q: %w", path, err)
		}
		return "", fmt.Errorf("it is neither PEM text nor a readable file (%w); give the text, or a path that is absolute or starts where the CLI runs", err)
	}
	return textfile.Unwrap(text)
}

// classify returns either the text or the path.
func classify(value string) (text, path string, err error) {
	if len(value) > LimitMiB<<20 {
		return "", "", fmt.Errorf("it is larger than %d MiB; give only the certificate or key that is needed", LimitMiB)
	}
	if text, err = textfile.Decode(value); err != nil {
		return "", "", err
	}
	// Talos and kubeconfigs hold PEM in base64. A short path may happen to be base64 too.
	unwrapped, err := textfile.Unwrap(value)
	switch path = strings.TrimSpace(text); {
	case strings.Contains(unwrapped, marker):
		return unwrapped, "", nil
	case err != nil && len(value) > 200:
		return "", "", err
	case path == "":
		return "", "", errors.New("it is empty; give PEM text or a file's path")
	case len(path) > longestPath || strings.ContainsAny(path, "\r\n"):
		return "", "", errors.New("it is neither PEM text nor a path; give the whole text, with its BEGIN and END lines")
	}
	return "", path, nil
}

// Parse returns the certificates in a text, which may also be DER, as Windows exports it.
func Parse(text string) ([]*x509.Certificate, error) {
	if certificates, err := x509.ParseCertificates([]byte(text)); err == nil && len(certificates) > 0 {
		return certificates, nil
	}
	blocks := block.FindAllStringSubmatch(text, -1)
	switch {
	case len(blocks) < strings.Count(text, marker+" CERTIFICATE-----"):
		return nil, errors.New("one of its certificates is damaged or cut short; copy it again")
	case len(blocks) == 0 && strings.Contains(text, "PRIVATE KEY"):
		return nil, errors.New("it holds a private key, not a certificate; give the certificate that belongs to it")
	case len(blocks) == 0:
		return nil, errors.New("it holds no PEM certificate; give one that starts with BEGIN CERTIFICATE")
	}
	certificates := make([]*x509.Certificate, len(blocks))
	for i, found := range blocks {
		der, err := textfile.FromBase64(filler.ReplaceAllString(found[1], ""))
		if err == nil {
			certificates[i], err = x509.ParseCertificate([]byte(der))
		}
		if err != nil {
			return nil, fmt.Errorf("its certificate number %d is damaged (%w); copy it again", i+1, err)
		}
	}
	return certificates, nil
}

// Encode returns PEM.
func Encode(certificates ...*x509.Certificate) string {
	var text []byte
	for _, c := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	return string(text)
}

// Pool trusts the certificates.
func Pool(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}
