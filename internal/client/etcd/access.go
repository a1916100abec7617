// Package etcd reads and changes the membership of the etcd that a cluster's control planes run.
package etcd

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

const (
	clientPort = "2379"
	maxPEMMiB  = 1
)

// Access is the `etcd` attribute. Each credential is PEM text, base64 of it, or a path.
type Access struct {
	CACertificate, ClientCertificate, ClientKey string
	// Endpoints is empty for the control planes' own addresses.
	Endpoints []string
	// External says that the nodes run no etcd.
	External bool
}

// Usable tells whether etcd can be asked.
func (a Access) Usable() bool {
	return !a.External && (a.CACertificate+a.ClientCertificate != "" || len(a.Endpoints) > 0)
}

// Check finds what is malformed, without dialling. A missing file wraps fs.ErrNotExist.
func (a Access) Check() error {
	if _, err := a.endpoints(nil); err != nil {
		return err
	}
	_, err := a.tlsConfig()
	return err
}

func (a Access) endpoints(controlPlanes []string) ([]string, error) {
	given := a.Endpoints
	if len(given) == 0 {
		given = controlPlanes
	}
	urls := make([]string, len(given))
	for i, text := range given {
		text = strings.TrimSpace(text)
		if address, err := netip.ParseAddr(text); err == nil {
			text = net.JoinHostPort(address.String(), clientPort)
		}
		if !strings.Contains(text, "://") {
			text = "https://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" || strings.ContainsAny(u.Host, ", ") {
			return nil, problem.At(fmt.Sprintf("etcd.endpoints[%d]", i), "Invalid etcd endpoint", "Give one member an item, as in \"https://192.0.2.11:2379\".")
		}
		urls[i] = u.Scheme + "://" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), clientPort))
	}
	return urls, nil
}

func (a Access) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if a.CACertificate != "" {
		ca, err := readPEM("etcd.ca_certificate", a.CACertificate)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(ca) {
			return nil, problem.At("etcd.ca_certificate", "etcd's CA cannot be read",
				"It holds no PEM certificate. Give etcd's own CA, such as a control plane's /etc/kubernetes/pki/etcd/ca.crt.")
		}
	}
	if a.ClientCertificate == "" {
		return config, nil
	}
	certificate, err := readPEM("etcd.client_certificate", a.ClientCertificate)
	if err != nil {
		return nil, err
	}
	key, err := readPEM("etcd.client_key", a.ClientKey)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, problem.At("etcd.client_key", "etcd's client certificate cannot be used",
			"client_certificate or client_key is damaged, they are swapped, or the key is another certificate's. Give a matching PEM pair without a passphrase.")
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// readPEM never quotes the value, which may be a key that only looks like a path.
func readPEM(attribute, value string) ([]byte, error) {
	const marker, summary = "-----BEGIN", "An etcd credential cannot be read"
	if len(value) > maxPEMMiB<<20 {
		return nil, problem.At(attribute, summary, "It is larger than %d MiB. Give only the one certificate or key.", maxPEMMiB)
	}
	text, err := textfile.Unwrap(value) // Talos and kubeconfigs hold them in base64.
	if err != nil && len(value) > 200 { // A shorter one may be a path that happens to be base64.
		return nil, problem.At(attribute, summary, "It is not PEM text: %w.", err)
	}
	if !strings.Contains(text, marker) {
		if text, err = textfile.Read(strings.TrimSpace(value), maxPEMMiB); err != nil {
			return nil, problem.At(attribute, summary,
				"It is neither PEM text, base64 of it, nor a readable file (%w). Pass file(\"…\") or a full path.", err)
		}
	}
	return []byte(textfile.TrimLines(text)), nil
}
