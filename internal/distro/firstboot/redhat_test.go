package firstboot_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform-provider-pve/internal/distro"
)

// rockyGuest has what the generic cloud images of Rocky Linux and AlmaLinux have.
func rockyGuest(t *testing.T) *guest {
	t.Helper()
	g := newGuest(t).with("", "dnf", "rpm", "curl", "update-ca-trust", "chronyd", "qemu-ga")
	for _, name := range []string{"bin/apt-get", "bin/apt-mark", "bin/dpkg", "bin/dpkg-query", "lib/systemd/systemd-timesyncd"} {
		must(t, os.Remove(g.path(name)))
	}
	g.write("etc/chrony.conf", "pool pool.example.com iburst\nsourcedir /run/chrony-dhcp\n")
	g.write("packages", "bash\n")
	const program = "#!/bin/sh\necho 'k3s version v1.34.3+k3s1 (0123abcd)'\n"
	g.write("served/k3s", program)
	g.write("served/sha256sum-amd64.txt", fmt.Sprintf("%x  k3s\n", sha256.Sum256([]byte(program))))
	return g
}

func TestK3sStartsOnRockyLinux(t *testing.T) {
	t.Parallel()
	spec := specOf("k3s", distro.Worker)
	spec.NTP = []string{"ntp.example.com"}
	g := rockyGuest(t)
	g.write("failures", "modprobe\nsystemctl restart chronyd\n") // Version 10 lacks br_netfilter.
	wantInOrder(t, g.bootFails(spec, "chronyd does not start").read("calls"), "dnf -y install kernel-modules-extra-", "modprobe")
	wantAll(t, g.boot(spec).read("calls"), "systemctl restart chronyd\n", "start --no-block k3s-agent")
	wantNone(t, g.read("calls"), "dnf")
	wantAll(t, g.read("etc/chrony/sources.d/pve-k8s.sources"), "server ntp.example.com iburst")
	if config := g.read("etc/chrony.conf"); !strings.HasSuffix(config, "/run/chrony-dhcp\nsourcedir /etc/chrony/sources.d\n") {
		t.Errorf("want the directory added once:\n%s", config)
	}
}

func TestDnfInstallsAgainWhatAPowerCutMayHaveEmptied(t *testing.T) {
	t.Parallel()
	g := rockyGuest(t)
	must(t, os.Remove(g.path("bin/qemu-ga")))
	g.cutPower(specOf("k3s", distro.Worker), "dnf -y install")
	wantInOrder(t, g.rerun().read("calls"), "dnf clean all", "dnf -y reinstall qemu-guest-agent", "start --no-block k3s-agent")
	wantNone(t, g.read("calls"), "reinstall bash")
}

func TestKubeadmOnRockyLinuxNeedsItsProgramsInTheImage(t *testing.T) {
	t.Parallel()
	g := rockyGuest(t).bootFails(worker, "lacks containerd, and only Debian and Ubuntu images get kubeadm's programs")
	g.with("v1.34.3", "containerd", "kubeadm", "kubelet").boot(worker)
	wantAll(t, g.read("calls"), "dnf -y install iptables-nft conntrack-tools", "kubeadm join --config")
}
