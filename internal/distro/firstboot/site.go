package firstboot

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/webproxy"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/oidc"
	"terraform-provider-pve/internal/distro/registries"
)

// This file has the services of the user's site that a node depends on: the proxy, the registries and the OIDC issuer.

// parseProxy follows the networks, and comes before dropUnused: a worker's proxy needs the cluster's ranges too.
func (n *node) parseProxy() error {
	if n.spec.Proxy == nil {
		return nil
	}
	if n.isCustom() && cloudinit.IsTalosOrIgnition(n.userData) {
		return problem.At("proxy", "The proxy would have no effect",
			"It is a script for cloud-init, and user_data is for Talos or Ignition. Remove proxy, and set it in that configuration.")
	}
	given, err := webproxy.Parse("proxy", *n.spec.Proxy)
	n.givenProxy = given
	proxy := given.Except(".svc", ".cluster.local", n.APIVIP, n.PodCIDR, n.ServiceCIDR)
	if n.IPv6 != nil {
		proxy = proxy.Except(n.IPv6.PodCIDR, n.IPv6.ServiceCIDR)
	}
	if n.external != nil {
		proxy = proxy.Except(n.external.Subnet.String())
	}
	if bundle, err := all.ParseBundle(n.spec.Secrets); err == nil { // cluster reports what is wrong with them.
		host, _, _ := net.SplitHostPort(bundle.Endpoint)
		proxy = proxy.Except(host)
	}
	n.Proxy = &proxy
	return err
}

func (n *node) parseRegistries() (err error) {
	n.Registries, err = registries.Parse(n.spec.Registries, n.Unknown)
	return err
}

func (n *node) parseOIDC() error {
	if n.spec.OIDC == nil {
		return nil
	}
	issuer, err := oidc.Parse(*n.spec.OIDC)
	n.OIDC, n.issuer = &issuer, &issuer
	return err
}

func (n *node) parseSite() error {
	return errors.Join(n.parseProxy(), n.parseRegistries(), n.parseOIDC())
}

func (n *node) oidcKubeconfig() (string, error) {
	if n.issuer == nil || n.Role == distro.Image {
		return "", nil
	}
	c, err := n.cluster()
	if err != nil {
		return "", err
	}
	return n.issuer.Kubeconfig(c.Bundle)
}

// siteInputs are part of the revision. An image has none: it keeps nothing of them, and the same
// downloads by another way make the same template.
func (n *node) siteInputs() map[string]string {
	inputs := map[string]string{}
	if n.Role == distro.Image {
		return inputs
	}
	if p := n.givenProxy; n.Proxy != nil {
		server := func(s webproxy.Server) string { return s.Address + loginInput(s.Address, s.Username, s.Password) }
		inputs["proxy"] = fmt.Sprintf("http %s https %s except %s", server(p.HTTP), server(p.HTTPS), strings.Join(p.NoProxy, ","))
	}
	var lines []string
	for name, mirrors := range n.Registries.Mirrors {
		for i, mirror := range mirrors {
			lines = append(lines, fmt.Sprintf("mirror %s %d %s", name, i, mirror.URL()))
		}
		lines = append(lines, "registry "+name)
	}
	for host, ca := range n.Registries.CAs {
		lines = append(lines, fmt.Sprintf("ca %s %x", host, sha256.Sum256([]byte(ca))))
	}
	for host, login := range n.Registries.Logins {
		lines = append(lines, "login "+host+loginInput(host, login.Username, login.Password))
	}
	slices.Sort(lines)
	inputs["registries"] = strings.Join(lines, "\n")
	if i := n.OIDC; i != nil {
		inputs["oidc"] = fmt.Sprintf("%q %q %q %q %x", i.URL, i.ClientID, i.UsernameClaim, i.GroupsClaim, sha256.Sum256([]byte(i.CACertificate)))
	}
	return inputs
}

// loginInput changes with a login, since a node would go on with the old one. A plan shows the revision,
// so this is slow to guess from, and too short to confirm a guess among many.
func loginInput(host, username, password string) string {
	if username == "" {
		return ""
	}
	const rounds, kept = 50_000, 4
	key, _ := pbkdf2.Key(sha256.New, password, fmt.Appendf(nil, "pve-k8s login %s %s", host, username), rounds, sha256.Size) // It fails only for a bad length.
	return fmt.Sprintf(" login %x", key[:kept])
}
