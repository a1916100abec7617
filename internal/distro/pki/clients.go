package pki

import (
	"cmp"
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"terraform-provider-pve/internal/base/problem"
)

// Clients are the credentials with which the cluster is managed.
type Clients struct {
	Kubeconfig string
	Etcd       KeyPair
}

// clientCA signs the API server's clients.
func (b Bundle) clientCA() KeyPair { return cmp.Or(b.ClientCA, b.CA) }

// Issue makes new client credentials. None outlasts its CA.
func (b Bundle) Issue(now time.Time, lifetime time.Duration) (Clients, error) {
	// system:masters needs no role binding, so it works from the API server's first second.
	admin, err := b.clientCA().sign(pkix.Name{CommonName: "terraform-admin", Organization: []string{"system:masters"}}, now, lifetime)
	if err != nil {
		return Clients{}, fmt.Errorf("issuing the admin's certificate: %w", err)
	}
	etcd, err := b.EtcdCA.sign(pkix.Name{CommonName: "terraform-etcd-client"}, now, lifetime)
	if err != nil {
		return Clients{}, fmt.Errorf("issuing the etcd client's certificate: %w", err)
	}
	user := b.Cluster + "-admin"
	text, err := clientcmd.Write(api.Config{
		CurrentContext: b.Cluster,
		Contexts:       map[string]*api.Context{b.Cluster: {Cluster: b.Cluster, AuthInfo: user}},
		Clusters:       map[string]*api.Cluster{b.Cluster: {Server: "https://" + b.Endpoint, CertificateAuthorityData: []byte(b.CA.Certificate)}},
		AuthInfos:      map[string]*api.AuthInfo{user: {ClientCertificateData: []byte(admin.Certificate), ClientKeyData: []byte(admin.Key)}},
	})
	if err != nil {
		return Clients{}, fmt.Errorf("writing the kubeconfig: %w", err)
	}
	return Clients{Kubeconfig: string(text), Etcd: etcd}, nil
}

func (p KeyPair) sign(subject pkix.Name, now time.Time, lifetime time.Duration) (KeyPair, error) {
	chain, err := parseCertificates(p.Certificate)
	if err != nil {
		return KeyPair{}, err
	}
	key, _, err := parseKeys(p.Key)
	if err != nil {
		return KeyPair{}, err
	}
	return certify(&x509.Certificate{
		Subject: subject, NotBefore: now.Add(-backdate), NotAfter: earlier(now.Add(lifetime), p.Expiry()),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, BasicConstraintsValid: true,
	}, &signer{chain[0], key})
}

// SameClients reports whether credentials issued from b serve for other too.
func (b Bundle) SameClients(other Bundle) bool {
	return b.Cluster == other.Cluster && b.Endpoint == other.Endpoint && b.CA == other.CA && b.ClientCA == other.ClientCA && b.EtcdCA == other.EtcdCA
}

func (c Clients) admin() KeyPair {
	if config, err := clientcmd.Load([]byte(c.Kubeconfig)); err == nil {
		for _, user := range config.AuthInfos {
			return KeyPair{Certificate: string(user.ClientCertificateData), Key: string(user.ClientKeyData)}
		}
	}
	return KeyPair{}
}

func (p KeyPair) validity() (from, until time.Time) {
	chain, err := parseCertificates(p.Certificate)
	if err != nil {
		return time.Time{}, time.Time{}
	}
	return chain[0].NotBefore, chain[0].NotAfter
}

// Expiry is when the certificate ends. One that cannot be read ended long ago.
func (p KeyPair) Expiry() time.Time {
	_, until := p.validity()
	return until
}

// Expiry is when the first of the CAs ends.
func (b Bundle) Expiry() time.Time {
	first := b.CA.Expiry()
	for _, a := range b.Authorities() {
		first = earlier(first, a.Pair.Expiry())
	}
	return first
}

// Expiry is when the first of the client certificates ends.
func (c Clients) Expiry() time.Time { return earlier(c.admin().Expiry(), c.Etcd.Expiry()) }

// RenewalDue reports whether a client certificate is past half of its life, and its CA can give it more.
// Renewing so early leaves the copies that nodes keep for their destruction valid for long.
func (b Bundle) RenewalDue(c Clients, now time.Time, lifetime time.Duration) bool {
	due := func(client, ca KeyPair) bool {
		return client.Expiry().Sub(now) < lifetime/2 && client.Expiry().Before(ca.Expiry())
	}
	return due(c.admin(), b.clientCA()) || due(c.Etcd, b.EtcdCA)
}

// WarnOfExpiry warns of each CA that has less than a year left.
func (b Bundle) WarnOfExpiry(ctx context.Context, now time.Time) {
	for _, a := range b.Authorities() {
		if until := a.Pair.Expiry(); until.Before(now.AddDate(1, 0, 0)) {
			problem.Warn(ctx, problem.New("The "+a.Attribute+" of cluster "+b.Cluster+" is valid only until "+until.Format(time.DateOnly),
				"From then on nothing that it signed is accepted, and the cluster stops. Sign a new certificate for the same key, put it on the nodes, "+
					"and give it as %s. The guide \"Secrets\" has the steps.", a.Attribute))
		}
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
