// Package pki makes a Kubernetes cluster's certificate authorities, keys and join tokens, and
// the client credentials that follow from them. It talks to nothing.
package pki

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"

	"terraform-provider-pve/internal/base/textfile"
)

// The distributions that start from a Bundle.
const (
	Kubeadm = "kubeadm"
	K3s     = "k3s"
)

// KeyPair is a certificate and its private key, in PEM. A chain may follow the certificate.
type KeyPair struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// Bundle is everything that a cluster's nodes must share.
type Bundle struct {
	Cluster      string `json:"cluster"`
	Distribution string `json:"distribution"`
	// Endpoint is the API's host:port.
	Endpoint string `json:"endpoint"`
	// CA is kubeadm's ca, and k3s's server-ca.
	CA KeyPair `json:"ca"`
	// ClientCA is k3s's alone.
	ClientCA KeyPair `json:"client_ca,omitzero"`
	// FrontProxyCA is kubeadm's front-proxy-ca, and k3s's request-header-ca.
	FrontProxyCA KeyPair `json:"front_proxy_ca"`
	// EtcdCA is kubeadm's etcd/ca, and k3s's etcd/server-ca.
	EtcdCA KeyPair `json:"etcd_ca"`
	// EtcdPeerCA is k3s's alone.
	EtcdPeerCA KeyPair `json:"etcd_peer_ca,omitzero"`
	// ServiceAccountKey is a private key in PEM.
	ServiceAccountKey string `json:"service_account_key"`
	// Token is kubeadm's bootstrap token, or k3s's server token, which no worker may receive.
	Token string `json:"token"`
	// AgentToken is k3s's alone. Both of k3s's tokens are bare passwords, without the K10 prefix.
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

// Parse reads what Encode wrote. Its errors never quote the text.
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
	if err != nil || json.Unmarshal(data, &b) != nil || !b.complete() {
		return Bundle{}, errors.New("the bundle is damaged or cut short")
	}
	return b, nil
}

func (b Bundle) complete() bool {
	for _, a := range b.Authorities() {
		if a.Pair.Certificate == "" || a.Pair.Key == "" {
			return false
		}
	}
	known := b.Distribution == Kubeadm || b.Distribution == K3s && b.AgentToken != ""
	return known && b.Cluster != "" && b.Endpoint != "" && b.ServiceAccountKey != "" && b.Token != ""
}

// Authority is one of a bundle's CAs.
type Authority struct {
	// Attribute is its name in a configuration.
	Attribute string
	Pair      *KeyPair
}

// Authorities lists the CAs that the bundle's distribution uses. They point into b.
func (b *Bundle) Authorities() []Authority {
	all := []Authority{{"ca", &b.CA}, {"front_proxy_ca", &b.FrontProxyCA}, {"etcd_ca", &b.EtcdCA}}
	if b.Distribution == K3s {
		all = append(all, Authority{"client_ca", &b.ClientCA}, Authority{"etcd_peer_ca", &b.EtcdPeerCA})
	}
	return all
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
