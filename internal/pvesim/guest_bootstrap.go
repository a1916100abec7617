package pvesim

import (
	"net/url"
	"strings"

	"terraform-provider-pve/internal/pvesim/nocloud"
)

// BootstrapBehaviour is how far the provider's bootstrap gets in a guest whose first-boot data
// carries it. With the zero value it succeeds at once.
type BootstrapBehaviour struct {
	// Failure is the cause with which it gives up. It then runs again only at the next boot.
	Failure string
	// Running keeps it at work until the behaviour is changed.
	Running bool
	// BeforeAgent tells that it has not installed the guest agent, and Registers that it has got as
	// far as starting the kubelet.
	BeforeAgent, Registers bool
	// Log is the last lines that it has printed.
	Log []string
}

func (b BootstrapBehaviour) succeeded() bool { return b.Failure == "" && !b.Running }

func (b BootstrapBehaviour) startsKubelet() bool { return b.succeeded() || b.Registers }

func (r *run) advanceBootstrap(b BootstrapBehaviour) {
	reports := nocloud.Reports(r.guest.UserData) || nocloud.Reports(r.guest.VendorData)
	if reports && r.machine == nil && !r.system.bootstrapped && r.bootstrap.Failure == "" {
		r.bootstrap, r.system.bootstrapped = b, b.succeeded()
	}
}

// agentOSInfo is the guest's os-release, in which an unfinished bootstrap keeps its report.
func agentOSInfo(_ *Server, v *vm) any {
	info := object{
		"id": "debian", "name": "Debian GNU/Linux", "pretty-name": "Debian GNU/Linux 13 (trixie)", "version": "13 (trixie)", "version-id": "13",
		"kernel-release": "6.12.0-cloud-amd64", "kernel-version": "#1 SMP", "machine": "x86_64",
	}
	if b := v.run.bootstrap; !b.succeeded() {
		info["variant-id"], info["variant"] = "pve-k8s-running", url.PathEscape(strings.Join(append([]string{b.Failure}, b.Log...), "\n"))
		if b.Failure != "" {
			info["variant-id"] = "pve-k8s-failed"
		}
	}
	return info
}
