// Package pki makes a Kubernetes cluster's certificate authorities, keys and join tokens, and
// the client credentials that follow from them. It talks to nothing.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/keyutil"

	"terraform-provider-pve/internal/base/textfile"
)

// KeyPair is a certificate and its private key, in PEM. A chain may follow the certificate.
type KeyPair struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// Bundle is everything that a cluster's nodes must share. Each distribution declares which parts it has.
type Bundle struct {
	Cluster      string `json:"cluster"`
	Distribution string `json:"distribution"`
	// Endpoint is the API's host:port.
	Endpoint string `json:"endpoint"`
	// CA signs the API server's certificate, and those of its clients unless there is a ClientCA.
	CA           KeyPair `json:"ca"`
	ClientCA     KeyPair `json:"client_ca,omitzero"`
	FrontProxyCA KeyPair `json:"front_proxy_ca"`
	// EtcdCA signs etcd's servers and clients, and its peers unless there is an EtcdPeerCA.
	EtcdCA     KeyPair `json:"etcd_ca"`
	EtcdPeerCA KeyPair `json:"etcd_peer_ca,omitzero"`
	// ServiceAccountKey is a private key in PEM.
	ServiceAccountKey string `json:"service_account_key"`
	// Token joins a node. Where there is an AgentToken, workers join with that and must never receive this one.
	Token      string `json:"token"`
	AgentToken string `json:"agent_token,omitempty"`
}

const (
	bundleMark    = "pve-k8s-secrets:"
	bundleVersion = "1:"
)

// Encode returns the bundle as one line of text. It is not encrypted.
func (b Bundle) Encode() string {
	text, _ := json.Marshal(b) // Strings always marshal.
	return bundleMark + bundleVersion + base64.StdEncoding.EncodeToString(text)
}

// ErrDamaged is the error for a bundle that lacks a part.
var ErrDamaged = errors.New("the bundle is damaged or cut short")

// Parse reads what Encode wrote. all.ParseBundle also checks the distribution's own parts. Its errors never quote the text.
func Parse(text string) (Bundle, error) {
	text, err := textfile.Decode(text)
	if err != nil {
		return Bundle{}, err
	}
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), bundleMark)
	if !ok {
		return Bundle{}, errors.New("it is not the bundle of a pve_k8s_secrets")
	}
	if rest, ok = strings.CutPrefix(rest, bundleVersion); !ok {
		return Bundle{}, errors.New("the bundle was written by a newer release of the provider")
	}
	var b Bundle
	data, err := base64.StdEncoding.DecodeString(rest)
	if err != nil || json.Unmarshal(data, &b) != nil || slices.Contains([]string{b.Cluster, b.Endpoint, b.ServiceAccountKey}, "") {
		return Bundle{}, ErrDamaged
	}
	return b, nil
}

// Authority is one of a bundle's CAs.
type Authority struct {
	// Attribute is its name in a configuration.
	Attribute string
	Pair      *KeyPair
}

// AllAuthorities lists every CA that a bundle can hold. They point into b.
func (b *Bundle) AllAuthorities() []Authority {
	return []Authority{{"ca", &b.CA}, {"front_proxy_ca", &b.FrontProxyCA}, {"etcd_ca", &b.EtcdCA}, {"client_ca", &b.ClientCA}, {"etcd_peer_ca", &b.EtcdPeerCA}}
}

// Authorities lists the CAs that the bundle holds.
func (b Bundle) Authorities() []Authority {
	return slices.DeleteFunc(b.AllAuthorities(), func(a Authority) bool { return *a.Pair == KeyPair{} })
}

// Authority returns the CA of that attribute name, which is empty if the bundle has none.
func (b Bundle) Authority(attribute string) KeyPair {
	for _, a := range b.Authorities() {
		if a.Attribute == attribute {
			return *a.Pair
		}
	}
	return KeyPair{}
}

// ParseEndpoint returns the one spelling, host:port, of an address, a name, host:port or an https
// URL. The port is 6443 unless it is written, in a URL too.
func ParseEndpoint(text string) (string, error) {
	text = strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "https://"), "/")
	switch {
	case strings.Contains(text, "://"):
		return "", errors.New("the Kubernetes API is served over https only")
	case strings.ContainsAny(text, "/?#@%"):
		return "", errors.New("it must have no prefix length, path, query, user name or zone")
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = text, "6443"
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			host = text[1 : len(text)-1]
		}
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", errors.New("the port must be a number from 1 to 65535")
	}
	if host, err = canonicalHost(host); err != nil {
		return "", err
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

func canonicalHost(host string) (string, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		if address = address.Unmap(); address.IsUnspecified() || address.IsMulticast() {
			return "", errors.New("no node can connect to that address")
		}
		return address.String(), nil
	}
	host = strings.TrimSuffix(host, ".")
	// A last label of digits is a mistyped address, such as 10.0.0.256.
	last := host[strings.LastIndex(host, ".")+1:]
	if strings.Trim(last, "0123456789") == "" || len(validation.IsDNS1123Subdomain(host)) > 0 {
		return "", errors.New("the host is neither an IP address nor a DNS name")
	}
	return host, nil
}

const (
	caYears = 20
	// backdate lets a guest whose clock is behind, or in the wrong time zone, accept a new certificate.
	backdate = 24 * time.Hour
)

// NewCA makes the CA with that attribute name.
func NewCA(attribute string, now time.Time) (KeyPair, error) {
	// Names differ because clients pick an issuer by its name.
	ca, err := certify(&x509.Certificate{
		Subject:   pkix.Name{CommonName: "kubernetes-" + strings.ReplaceAll(attribute, "_", "-")},
		NotBefore: now.Add(-backdate), NotAfter: now.AddDate(caYears, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}, nil)
	if err != nil {
		return KeyPair{}, fmt.Errorf("making %s: %w", attribute, err)
	}
	return ca, nil
}

// NewServiceAccountKey is RSA, because not every outside party that verifies service account tokens takes ES256.
func NewServiceAccountKey() (string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", fmt.Errorf("making the service account key: %w", err)
	}
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return "", fmt.Errorf("encoding the service account key: %w", err)
	}
	return string(text), nil
}

// RandomText returns at least 26 lower-case letters and digits.
func RandomText() string { return strings.ToLower(rand.Text()) }

// signer is a CA that is ready to sign.
type signer struct {
	certificate *x509.Certificate
	key         any
}

// certify makes a P-256 key and its certificate. Without an issuer, the key signs it itself.
func certify(template *x509.Certificate, issuer *signer) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, fmt.Errorf("generating a key: %w", err)
	}
	if issuer == nil {
		issuer = &signer{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	if err != nil {
		return KeyPair{}, fmt.Errorf("signing a certificate: %w", err)
	}
	keyText, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return KeyPair{}, fmt.Errorf("encoding a key: %w", err)
	}
	return KeyPair{Certificate: encodeCertificate(der), Key: string(keyText)}, nil
}

func encodeCertificate(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}
