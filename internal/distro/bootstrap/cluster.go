package bootstrap

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/pki"
)

// cluster is a bundle of secrets, and what follows from it.
type cluster struct {
	pki.Bundle
	chain                []*x509.Certificate
	serviceAccountPublic string
	// names are what the API server's certificate must cover.
	names []string
	// listenPort is the endpoint's behind kube-vip, which forwards nothing. A load balancer may map ports.
	listenPort int
}

func (n *node) cluster() (cluster, error) {
	if n.Secrets == "" {
		return cluster{}, problem.At("secrets", "The cluster's secrets are missing", "Set secrets to the bundle of a pve_k8s_secrets.")
	}
	bundle, err := pki.Parse(n.Secrets)
	if err != nil {
		return cluster{}, problem.At("secrets", "The secrets cannot be read", "Give the bundle of a pve_k8s_secrets, unchanged. %w", err)
	}
	if bundle.Distribution != n.Distribution {
		return cluster{}, problem.At("secrets", "The secrets are for another distribution",
			"They were made for %s. Set distribution to that, or use the secrets of another cluster.", bundle.Distribution)
	}
	c := cluster{Bundle: bundle, listenPort: 6443}
	host, port, endpointErr := net.SplitHostPort(c.Endpoint)
	c.chain, err = cert.ParseCertsPEM([]byte(c.CA.Certificate))
	if c.serviceAccountPublic = publicKey(c.ServiceAccountKey); err != nil || endpointErr != nil || c.serviceAccountPublic == "" {
		return c, problem.At("secrets", "The secrets are damaged", "Give the bundle of a pve_k8s_secrets, unchanged.")
	}
	c.names = []string{host}
	if n.APIVIP == "" {
		return c, nil
	}
	if _, err := netip.ParseAddr(host); err == nil && host != n.APIVIP {
		return c, problem.At(n.vipAttribute(), "The API address is not the cluster's endpoint",
			"Nodes look for the API at %s, and kube-vip would announce %s. Set %s to the endpoint's address, or remove it if a load balancer answers there.", host, n.APIVIP, n.vipAttribute())
	}
	c.names = slices.Compact([]string{host, n.APIVIP})
	c.listenPort, err = strconv.Atoi(port)
	return c, err
}

// publicKey returns "" for what is not a private key.
func publicKey(private string) string {
	key, _ := keyutil.ParsePrivateKeyPEM([]byte(private))
	signer, ok := key.(crypto.Signer)
	if !ok {
		return ""
	}
	der, err := x509.MarshalPKIXPublicKey(signer.Public())
	if err != nil {
		return ""
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}
