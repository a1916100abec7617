// Package pki makes a Kubernetes cluster's certificate authorities, keys and join tokens, and
// the client credentials that follow from them. It talks to nothing.
package pki

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"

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
