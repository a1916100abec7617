// Package etcd reads and changes the membership of the etcd that a cluster's control planes run.
package etcd

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"terraform-provider-pve/internal/base/certificate"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

const clientPort = "2379"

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
		authorities, err := certificate.Read(a.CACertificate)
		if err != nil {
			return nil, problem.At("etcd.ca_certificate", "etcd's CA cannot be read",
				"It must be etcd's own CA, such as a control plane's /etc/kubernetes/pki/etcd/ca.crt, but %w.", err)
		}
		config.RootCAs = certificate.Pool(authorities)
	}
	if a.ClientCertificate == "" {
		return config, nil
	}
	chain, err := certificate.Read(a.ClientCertificate)
	if err != nil {
		return nil, unreadable("etcd.client_certificate", err)
	}
	key, err := certificate.Load(a.ClientKey)
	if err != nil {
		return nil, unreadable("etcd.client_key", err)
	}
	pair, err := tls.X509KeyPair([]byte(certificate.Encode(chain...)), []byte(textfile.TrimLines(key)))
	if err != nil {
		return nil, problem.At("etcd.client_key", "etcd's client certificate cannot be used",
			"client_certificate or client_key is damaged, they are swapped, or the key is another certificate's. Give a matching PEM pair without a passphrase.")
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

func unreadable(attribute string, err error) error {
	return problem.At(attribute, "An etcd credential cannot be read", "Cannot use %s: %w.", attribute, err)
}
