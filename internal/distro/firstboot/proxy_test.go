package firstboot_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/webproxy"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/distro/registries"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

const (
	password  = "hunter2"
	proxyURL  = "http://ada:" + password + "@proxy.example:3128"
	aptProxy  = "etc/apt/apt.conf.d/99pve-k8s-proxy"
	variables = "etc/pve-k8s-proxy/env"
)

func behindProxy(s spec, exceptions ...string) spec {
	s.Proxy = &webproxy.Spec{HTTP: proxyURL, HTTPS: proxyURL, NoProxy: exceptions}
	return s
}

// withProxy runs the boothook, as cloud-init does before all else.
func (g *guest) withProxy(s spec) *guest {
	g.t.Helper()
	out := render(g.t, s)
	_, script, _ := strings.Cut(out.UserData+out.VendorData, "text/cloud-boothook\nContent-Disposition: attachment; filename=\"pve-k8s-proxy\"\n\n")
	script, _, _ = strings.Cut(script, "\n--")
	g.write("boothook", script)
	g.write("etc/apt/apt.conf.d/.keep", "")
	g.write("proxied", "")
	g.write("routes-4", "default via 192.0.2.1 dev eth0\n192.0.2.0/24 dev eth0 proto kernel scope link src 192.0.2.77\n198.51.100.0/24 via 192.0.2.2 dev eth0\n")
	g.write("routes-6", "2001:db8:1::/64 dev eth0 proto ra metric 100\ndefault via fe80::1 dev eth0 proto ra\n")
	must(g.t, g.run(g.path("boothook")))
	return g
}

// proxied names the programs that were given a proxy's variables.
func (g *guest) proxied() (programs []string) {
	for line := range strings.Lines(g.read("proxied")) {
		programs = append(programs, strings.Fields(line)[0])
	}
	return slices.Compact(programs)
}

func TestKubeadmGetsNoProxyButItsDownloadsAndContainerdDo(t *testing.T) {
	t.Parallel()
	s := behindProxy(worker, "*.corp.example")
	s.PodCIDR, s.IPv6 = "10.32.0.0/16", &distro.IPv6{}
	g := newGuest(t).withIPv6().withProxy(s).boot(s)
	expect.Same(t, "the programs with the proxy", g.proxied(), "curl")
	wantAll(t, g.read("proxied"), proxyURL)
	wantAll(t, g.read(variables), "no_proxy=.cluster.local,.corp.example,.svc,10.32.0.0/16,10.96.0.0/12,127.0.0.0/8,127.0.0.1,"+vip+
		",::1,fd00:10:244::/48,fd00:10:96::/112,localhost,192.0.2.0/24,2001:db8:1::/64\n")
	wantAll(t, g.read("etc/systemd/system/containerd.service.d/pve-k8s-proxy.conf"), "EnvironmentFile=-/"+variables)
	wantInOrder(t, g.read("calls"), "daemon-reload", "restart containerd")
	wantNone(t, g.output+g.read("calls"), password)
	expect.Same(t, "the files with the password", g.holding(password), "/boothook", "/"+aptProxy, "/"+variables, "/proxied")

	newGuest(t).bootFails(s, "The proxy is not set up")
}

func TestAptGoesToTheProxyExceptForTheExceptions(t *testing.T) {
	t.Parallel()
	helper, ok := need.System(t, "/usr/lib/apt/apt-helper")
	if !ok {
		return
	}
	g := newGuest(t).withProxy(behindProxy(firstboot.Spec{Distribution: distro.Custom, UserData: ownConfig}, "corp.example", "10.0.0.0/8", "nexus:8081"))
	for url, direct := range map[string]bool{
		"http://deb.debian.org/debian": false, "https://pkgs.k8s.io/": false, "http://notcorp.example/": false, "http://nexus/": false, "http://198.51.100.1/": false,
		"https://apt.corp.example/": true, "http://corp.example/": true, "http://10.1.2.3:8080/": true, "http://nexus:8081/": true, "http://192.0.2.5/": true,
	} {
		// It only says which proxy it has found for this host. With none, apt takes the general one.
		found := run(t, helper, "-c", g.path(aptProxy), "-o", "APT::Sandbox::User=", "auto-detect-proxy", url)
		expect.Equal(t, url+" is direct", strings.Contains(found, "'DIRECT'"), direct)
	}
	wantAll(t, run(t, "apt-config", "-c", g.path(aptProxy), "dump", "Acquire::https::Proxy"), `"`+proxyURL+`"`)
}

func TestK3sHandsTheProxyToContainerdAloneAndDnfGetsIt(t *testing.T) {
	t.Parallel()
	s := behindProxy(specOf("k3s", distro.ControlPlane))
	g := rockyGuest(t)
	must(t, os.Remove(g.path("bin/qemu-ga")))
	g.write("etc/dnf/dnf.conf", "[main]\ngpgcheck=1\nproxy=http://old.example\n")
	g.withProxy(s).withProxy(s).boot(s)
	expect.Equal(t, "dnf.conf", g.read("etc/dnf/dnf.conf"), "[main]\nproxy="+proxyURL+"\ngpgcheck=1\n")
	expect.Same(t, "the programs with the proxy or its exceptions", g.proxied(), "dnf", "curl")
	wantAll(t, g.read("etc/systemd/system/k3s.service.d/pve-k8s-proxy.conf"), "EnvironmentFile=-/etc/rancher/k3s/proxy.env")
	var names []string
	for line := range strings.Lines(g.read("etc/rancher/k3s/proxy.env")) {
		names = append(names, line[:strings.Index(line, "=")])
	}
	expect.Same(t, "k3s's variables", names, "CONTAINERD_HTTP_PROXY", "CONTAINERD_HTTPS_PROXY", "CONTAINERD_NO_PROXY")
	wantAll(t, strings.Join(g.holding(password), " "), "dnf.conf", "proxy.env")

	must(t, g.run(g.path("etc/pve-k8s-proxy/remove")))
	expect.Equal(t, "dnf.conf without the proxy", g.read("etc/dnf/dnf.conf"), "[main]\ngpgcheck=1\nproxy=http://old.example\n")
}

func TestACustomNodeInstallsItsGuestAgentThroughTheProxy(t *testing.T) {
	t.Parallel()
	g := newGuest(t).withProxy(behindProxy(firstboot.Spec{Distribution: distro.Custom, UserData: ownConfig}, "corp.example"))
	must(t, g.run("guest/agent.sh"))
	wantAll(t, g.read("proxied"), "apt-get "+proxyURL, "corp.example")
}

func TestAnUpgradeInPlaceDownloadsThroughTheProxy(t *testing.T) {
	t.Parallel()
	s := specOf("k3s", distro.Worker)
	s.KubernetesVersion = oldK3s
	g := runningK3s(t, s).withProxy(behindProxy(s))
	g.prepare()
	expect.Same(t, "the programs with the proxy", g.proxied(), "curl")
	wantAll(t, g.read("proxied"), proxyURL)
}

func TestAnImageUsesTheProxyAndTheRegistriesAndKeepsNeither(t *testing.T) {
	t.Parallel()
	plain := firstboot.Spec{Distribution: "kubeadm", Role: distro.Image, KubernetesVersion: "1.34.3"}
	s := behindProxy(plain)
	s.Registries = map[string]registries.Spec{"*": {Mirrors: []string{"harbor.example/all"}, Username: "ada", Password: password}}
	expect.Equal(t, "the revision", render(t, s).Revision, render(t, plain).Revision)

	g := newGuest(t).withProxy(s)
	g.cutPower(s, "crictl --runtime-endpoint unix:///run/containerd/containerd.sock pull")
	wantAll(t, g.read(containerdConfig)+g.read(hostsFolder+"_default/hosts.toml"), password, "harbor.example")
	g.rerun()
	expect.Same(t, "the files with a password", g.holding(password), "/boothook", "/proxied") // These are the test's own.
	left, err := os.ReadDir(g.path(hostsFolder))
	must(t, err)
	expect.Equal(t, "the folders left in certs.d", len(left), 0)
}
