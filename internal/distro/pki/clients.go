package pki

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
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
