package token

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"net/url"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/certificate"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// LargestCA is in bytes. The CA reaches the pod in an annotation, and Kubernetes allows an object 256 KiB of those.
const LargestCA = 64 << 10

const whereToSet = "The cluster module has these settings in ccm and csi."

// AddonTLS is an add-on that verifies Proxmox's certificate, and that the user gave no CA.
type AddonTLS struct {
	// URL is the API's, and ByAddress is true if the provider chose a host's address for it.
	URL       string
	ByAddress bool
	// VerifyRequested is true if the user set insecure = false, and so vouches for the certificate at URL.
	VerifyRequested bool
	// Unchanged is true if an earlier plan has checked this URL. Its host may be down now, and present nothing.
	Unchanged bool
	// PriorCA and WasInsecure are what the add-on runs with.
	PriorCA     string
	WasInsecure bool
}

// CA returns the PEM text with which the add-on trusts what the provider trusts, or nil for the system's CAs.
func (a AddonTLS) CA(ctx context.Context, api *proxmox.Client) (ca *string, err error) {
	address, err := url.Parse(a.URL)
	if err != nil {
		return nil, err
	}
	trust, server := api.Trust(), serverCertificates{api.PresentedChains(), address.Hostname()}
	named, isEndpoint, accepted := server.leaf() != nil, a.URL == api.APIURL(), a.VerifyRequested || a.Unchanged
	if len(trust.Fingerprints) > 0 {
		// The CA outlasts the pinned certificate, and covers the other hosts.
		root, err := api.RootCA(ctx)
		if err != nil {
			return nil, err
		}
		if root == nil || isEndpoint && !named && !accepted {
			return a.pinned(trust, server)
		}
		trust.Authorities = []*x509.Certificate{root}
	}
	if trust.Authorities != nil {
		ca = new(server.authorities(trust))
	}
	// Proxmox puts each host's address in the certificate that it makes for it.
	namesAddresses := a.ByAddress && slices.ContainsFunc(server.chains, func(chain []*x509.Certificate) bool { return len(chain[0].IPAddresses) > 0 })
	publicName := trust.Authorities == nil && !a.ByAddress
	if likelyValid := named || isEndpoint || namesAddresses || publicName; likelyValid || accepted {
		return ca, nil
	}
	mismatch := problem.At("url", "The add-on may refuse Proxmox's certificate",
		"It will verify that the certificate names %s, and the one that the provider has seen names %s. Set url to one of those. "+
			"If the server at url has a certificate of its own that names it, set insecure = false. %s", server.host, server.names(), whereToSet)
	if mismatch.Refusal = a.WasInsecure; mismatch.Refusal { // It runs now, and might not afterwards.
		return ca, mismatch
	}
	problem.Warn(ctx, mismatch)
	return ca, nil
}

// pinned returns the pinned certificate itself. The add-ons accept it as a root, and still check its names.
func (a AddonTLS) pinned(trust proxmox.Trust, server serverCertificates) (*string, error) {
	if leaf := server.leaf(); leaf != nil {
		return new(certificate.Encode(leaf)), nil
	}
	if block, _ := pem.Decode([]byte(a.PriorCA)); block != nil { // Its host may be down.
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil && trust.Pins(leaf) && leaf.VerifyHostname(server.host) == nil {
			return &a.PriorCA, nil
		}
	}
	if a.VerifyRequested { // The user counts on the system's CAs.
		return nil, nil
	}
	return nil, problem.Refuse("url", "The add-on could not verify Proxmox at "+server.host,
		"It checks the name, which a fingerprint does not, and the pinned certificate names only %s. Set url to one of those. "+
			"For another host, set ca_certificate to a copy of /etc/pve/pve-root-ca.pem, or insecure = false if a public CA signed its certificate. %s",
		server.names(), whereToSet)
}

// serverCertificates is what the provider's endpoints have shown, beside the host in the add-on's URL.
type serverCertificates struct {
	chains [][]*x509.Certificate
	host   string
}

// leaf returns the certificate that names the host, or nil.
func (p serverCertificates) leaf() *x509.Certificate {
	for _, chain := range p.chains {
		if chain[0].VerifyHostname(p.host) == nil {
			return chain[0]
		}
	}
	return nil
}

func (p serverCertificates) names() string {
	var names []string
	for _, chain := range p.chains {
		names = append(names, chain[0].DNSNames...)
		for _, address := range chain[0].IPAddresses {
			names = append(names, address.String())
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
}

// authorities is the provider's CAs. Of a bundle that is too large for a pod's annotation, it keeps those that signed a chain.
func (p serverCertificates) authorities(trust proxmox.Trust) string {
	if all := certificate.Encode(trust.Authorities...); len(all) <= LargestCA {
		return all
	}
	return certificate.Encode(slices.DeleteFunc(slices.Clone(trust.Authorities), func(ca *x509.Certificate) bool {
		return !slices.ContainsFunc(slices.Concat(p.chains...), func(c *x509.Certificate) bool { return c.Equal(ca) || c.CheckSignatureFrom(ca) == nil })
	})...)
}
