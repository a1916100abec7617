package firstboot_test

import (
	"os"
	"strings"
	"testing"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/pve/guestreport"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestTheReportedCauseIsWhatWentWrong(t *testing.T) {
	t.Parallel()
	agent, misspelt := specOf("k3s", distro.Worker), worker
	misspelt.Configs = kubeadmConfig("kind: JoinConfiguration\ncaCertPath: ca.pem\n") // Only kubeadm itself finds fault with this.
	for cause, c := range map[string]struct {
		spec    firstboot.Spec
		guest   func(*testing.T) *guest
		breakIt func(*guest)
	}{
		"Temporary failure resolving 'mirror.invalid'; E: Unable to locate package": {worker, newGuest, func(g *guest) {
			g.replace("apt-get", `echo "W: Failed to fetch InRelease  Temporary failure resolving 'mirror.invalid'"; echo "E: Unable to locate package"; exit 100`)
		}},
		"containerd does not start (containerd: failed to load TOML)": {worker, preparedGuest, func(g *guest) {
			g.write("failures", "systemctl restart containerd\n")
			g.write("journal", "containerd: failed to load TOML\n")
		}},
		"not routed (pve-k8s: there is no eth1.)": {worker, preparedGuest, func(g *guest) {
			g.write("etc/systemd/system/pve-k8s-external.service", "")
			g.write("failures", strings.Repeat("systemctl is-active --quiet pve-k8s-external\n", 8))
			g.write("journal", "pve-k8s: there is no eth1.\n")
		}},
		"no NIC with the MAC address": {agent, k3sGuest, func(g *guest) { must(g.t, os.RemoveAll(g.path("sys/class/net/eth0"))) }},
		`caCertPath: Invalid value`:   {misspelt, preparedGuest, func(*guest) {}},
		"only Debian and Ubuntu":      {worker, rockyGuest, func(*guest) {}},
		// A third look would find it active, so the bootstrap has given up after the first.
		`k3s-agent did not become ready (level=fatal msg="flag provided but not defined: -x")`: {agent, k3sGuest, func(g *guest) {
			g.write("failures", strings.Repeat("systemctl is-active --quiet k3s-agent\n", 2))
			g.write("journal", "time=\"10:00\" level=fatal msg=\"flag provided but not defined: -x\"\ntime=\"10:01\" level=info msg=\"Starting\"\n")
		}},
		`k3s-agent did not become ready (level=fatal msg="invalid node-ip")`: {agent, k3sGuest, func(g *guest) {
			g.write("failures", strings.Repeat("systemctl is-active --quiet k3s-agent\n", 2))
			g.write("journal", strings.Repeat("time=\"10:00\" level=fatal msg=\"invalid node-ip\"\n", 6))
		}},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			g := c.guest(t).reporting()
			c.breakIt(g)
			_ = g.firstBoot(c.spec)
			report := g.reportIn("etc/os-release")
			expect.Equal(t, "the state", report.State, guestreport.Failed)
			wantAll(t, report.Cause, cause)
		})
	}
}

func TestK3sIsWaitedForWhileARestartMayCureIt(t *testing.T) {
	t.Parallel()
	g := k3sGuest(t)
	g.write("failures", strings.Repeat("systemctl is-active --quiet k3s\n", 3))
	g.write("journal", strings.Repeat("level=fatal msg=\"failed to get CA certs: connection refused\"\n", 9))
	wantAll(t, g.boot(specOf("k3s", distro.ControlPlane)).output, "k3s says: level=fatal msg=\"failed to get CA certs")
}
