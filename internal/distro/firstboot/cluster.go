package firstboot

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
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
)

// cluster reads the secrets.
func (n *node) cluster() (distro.Cluster, error) {
	if n.spec.Secrets == "" {
		return distro.Cluster{}, problem.At("secrets", "The cluster's secrets are missing", "Set secrets to the bundle of a pve_k8s_secrets.")
	}
	bundle, err := all.ParseBundle(n.spec.Secrets)
	if err != nil {
		return distro.Cluster{}, problem.At("secrets", "The secrets cannot be read", "Give the bundle of a pve_k8s_secrets, unchanged. %w", err)
	}
	if bundle.Distribution != n.spec.Distribution {
		return distro.Cluster{}, problem.At("secrets", "The secrets are for another distribution",
			"They were made for %s. Set distribution to that, or use the secrets of another cluster.", bundle.Distribution)
	}
	c := distro.Cluster{Bundle: bundle, APIPort: 6443}
	host, port, endpointErr := net.SplitHostPort(c.Endpoint)
	c.CAChain, err = cert.ParseCertsPEM([]byte(c.CA.Certificate))
	if c.ServiceAccountPublicKey = publicKey(c.ServiceAccountKey); err != nil || endpointErr != nil || c.ServiceAccountPublicKey == "" {
		return c, problem.At("secrets", "The secrets are damaged", "Give the bundle of a pve_k8s_secrets, unchanged.")
	}
	c.APINames = []string{host}
	if n.APIVIP == "" {
		return c, nil
	}
	if _, err := netip.ParseAddr(host); err == nil && host != n.APIVIP {
		return c, problem.At(n.vipAttribute(), "The API address is not the cluster's endpoint",
			"Nodes look for the API at %s, and kube-vip would announce %s. Set %s to the endpoint's address, or remove it if a load balancer answers there.", host, n.APIVIP, n.vipAttribute())
	}
	c.APINames = slices.Compact([]string{host, n.APIVIP})
	c.APIPort, err = strconv.Atoi(port)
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
