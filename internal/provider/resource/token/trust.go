package token

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// planTrust fills in how the add-on verifies Proxmox: as the provider does, unless the user says
// otherwise. It follows planURL, which says whether it chose a host by its address.
func (m *model) planTrust(ctx context.Context, api *proxmox.Client, config, prior *model, byAddress bool) error {
	trust := api.Trust()
	if config.Insecure.IsNull() {
		if m.Insecure = types.BoolValue(config.CA.IsNull() && trust.Insecure); config.CA.IsUnknown() && trust.Insecure {
			m.Insecure = types.BoolUnknown()
		}
	}
	if !config.CA.IsNull() {
		return nil
	}
	if m.CA = types.StringUnknown(); m.Insecure.IsUnknown() || m.URL.IsUnknown() {
		return nil
	}
	if m.CA = types.StringNull(); m.Insecure.ValueBool() {
		return nil
	}
	address, err := url.Parse(m.apiURL().ValueString())
	if err != nil {
		return err
	}
	server := presented{api.PresentedChains(), address.Hostname()}
	if len(trust.Fingerprints) > 0 {
		// The CA outlasts the pinned certificate, and covers the other hosts.
		root, err := api.RootCA(ctx)
		if err != nil {
			return err
		}
		if root == nil || server.leaf() == nil && m.apiURL().ValueString() == api.APIURL() && config.Insecure.IsNull() && !m.settled(prior) {
			return m.trustPinned(trust, server, config, prior)
		}
		trust.Authorities = []*x509.Certificate{root}
	}
	if trust.Authorities != nil {
		m.CA = types.StringValue(server.authorities(trust))
	}
	// Proxmox puts each host's address in the certificate that it makes for it.
	alike := byAddress && slices.ContainsFunc(server.chains, func(chain []*x509.Certificate) bool { return len(chain[0].IPAddresses) > 0 })
	if server.leaf() != nil || alike || m.settled(prior) || m.apiURL().ValueString() == api.APIURL() || !config.Insecure.IsNull() || trust.Authorities == nil && !byAddress {
		return nil
	}
	doubt := problem.At("url", "The add-on may refuse Proxmox's certificate",
		"It will verify that the certificate names %s, and the one that the provider has seen names %s. Set url to one of those. "+
			"If the server at url has a certificate of its own that names it, set insecure = false. %s", server.host, server.names(), whereToSet)
	if doubt.Refusal = prior.Insecure.ValueBool(); doubt.Refusal { // It runs now, and might not afterwards.
		return doubt
	}
	problem.Warn(ctx, doubt)
	return nil
}

// settled tells that an earlier plan has judged this url. Its host may be down now, and present nothing.
func (m *model) settled(prior *model) bool {
	return m.URL.Equal(prior.URL) && m.Insecure.Equal(prior.Insecure)
}

const whereToSet = "The cluster module has these settings in ccm and csi."

// trustPinned hands over the pinned certificate itself. The add-ons accept it as a root, and still check its names.
func (m *model) trustPinned(trust proxmox.Trust, server presented, config, prior *model) error {
	if leaf := server.leaf(); leaf != nil {
		m.CA = types.StringValue(asPEM(leaf))
		return nil
	}
	if block, _ := pem.Decode([]byte(prior.CA.ValueString())); block != nil { // Its host may be down.
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil && trust.Pins(leaf) && leaf.VerifyHostname(server.host) == nil {
			m.CA = prior.CA
			return nil
		}
	}
	if !config.Insecure.IsNull() { // The user counts on the system's CAs.
		return nil
	}
	return problem.Refuse("url", "The add-on could not verify Proxmox at "+server.host,
		"It checks the name, which a fingerprint does not, and the pinned certificate names only %s. Set url to one of those. "+
			"For another host, set ca_certificate to the text of /etc/pve/pve-root-ca.pem, or insecure = false if a public CA signed its certificate. %s",
		server.names(), whereToSet)
}

// presented is what the provider's endpoints have shown, beside the host in the add-on's URL.
type presented struct {
	chains [][]*x509.Certificate
	host   string
}

// leaf returns the certificate that names the host, or nil.
func (p presented) leaf() *x509.Certificate {
	for _, chain := range p.chains {
		if chain[0].VerifyHostname(p.host) == nil {
			return chain[0]
		}
	}
	return nil
}

func (p presented) names() string {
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
func (p presented) authorities(trust proxmox.Trust) string {
	if all := asPEM(trust.Authorities...); len(all) <= largestCA {
		return all
	}
	return asPEM(slices.DeleteFunc(slices.Clone(trust.Authorities), func(ca *x509.Certificate) bool {
		return !slices.ContainsFunc(slices.Concat(p.chains...), func(c *x509.Certificate) bool { return c.Equal(ca) || c.CheckSignatureFrom(ca) == nil })
	})...)
}

func asPEM(certificates ...*x509.Certificate) string {
	var text []byte
	for _, c := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	return string(text)
}
