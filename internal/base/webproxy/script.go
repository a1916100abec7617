package webproxy

import (
	_ "embed"
	"strings"
)

var (
	//go:embed guest/install.sh
	installScript string
	//go:embed guest/direct.py
	directProgram string
)

// Script sets apt and dnf up for the proxy, and leaves the variables for other programs in /etc/pve-k8s-proxy/env.
// It adds loopback and the guest's own networks to NoProxy. As a boothook it comes before cloud-init's `packages`.
// It may be run again, and /etc/pve-k8s-proxy/remove undoes it.
func (p Proxy) Script() string {
	return strings.NewReplacer(
		"{{http}}", p.HTTP.URL(), "{{https}}", p.HTTPS.URL(),
		"{{no-proxy}}", strings.Join(p.Except("localhost", "127.0.0.1", "127.0.0.0/8", "::1").NoProxy, ","),
		"{{direct.py}}\n", directProgram,
	).Replace(installScript)
}
