package talos_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/distro/talos"
	"terraform-provider-pve/internal/test/testenv/need"
)

func full() talos.Node {
	return talos.Node{
		Hostname: "prod-cp-1", DNSServers: []string{"192.0.2.1", "2001:db8::53"}, DNSSearch: []string{"example.com"}, NTP: []string{"ntp.example.com"},
		Networks: []talos.Network{
			{Address: "192.0.2.11/24", Gateway: "192.0.2.1", MTU: 1450, VIP: "192.0.2.9", Routes: []talos.Route{{To: "198.51.100.0/24", Via: "192.0.2.2"}, {To: "203.0.113.0/24"}}},
			{Address: "dhcp"},
			{Address: "none"},
		},
		Endpoint: "https://192.0.2.9:6443", Issuer: "https://kubernetes.default.svc", ProviderID: "proxmox://dc1/100",
		PodCIDR: "10.50.0.0/16", ServiceCIDR: "10.60.0.0/16", InstallDisk: "/dev/vda", ExternalCloudProvider: true, Schedulable: true,
		Labels: map[string]string{"example.com/ssd": "true", "rack": "010", "failure-domain.beta.kubernetes.io/zone": "a"},
		Taints: []string{"gpu=yes:NoSchedule", "slow:PreferNoSchedule"},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect looks for each text in a configuration, with all white space as one blank. A leading ! wants it absent.
func expect(t *testing.T, config string, texts ...string) {
	t.Helper()
	flat := strings.Join(strings.Fields(config), " ")
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(flat, text) == absent {
			t.Errorf("%q: present is %t", text, absent)
		}
	}
}

func TestTalosctlAcceptsThePatchesAndMergesThemAlike(t *testing.T) {
	program, ok := need.System(t, "talosctl")
	if !ok {
		return
	}
	dir := t.TempDir()
	talosctl := func(t *testing.T, args ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), program, args...)
		command.Dir, command.Env = dir, []string{"HOME=" + dir}
		out, err := command.Output()
		if exit, failed := errors.AsType[*exec.ExitError](err); failed {
			t.Fatalf("talosctl %s: %s", args[0], exit.Stderr)
		}
		must(t, err)
		return string(out)
	}
	// With its comments, and with settings of the user's own where ours go.
	talosctl(t, "gen", "config", "prod", "https://192.0.2.10:6443",
		"--config-patch", "machine: {kubelet: {extraConfig: {maxPods: 50, registerWithTaints: [{key: own, effect: NoSchedule}]}}}",
		"--config-patch", "{apiVersion: v1alpha1, kind: ResolverConfig, searchDomains: {disableDefault: true}}",
		"--config-patch", "{apiVersion: v1alpha1, kind: LinkConfig, name: eth0, routes: [{destination: 10.9.0.0/16, gateway: 192.0.2.3}]}")
	common := []string{
		"hostname: prod-cp-1", "endpoint: https://192.0.2.9:6443", "!192.0.2.10", "podSubnets: - 10.50.0.0/16 serviceSubnets: - 10.60.0.0/16 ",
		"mtu: 1450 addresses: - address: 192.0.2.11/24 routes: - destination: 10.9.0.0/16 gateway: 192.0.2.3 - gateway: 192.0.2.1 - destination: 198.51.100.0/24 gateway: 192.0.2.2 - destination: 203.0.113.0/24",
		"kind: DHCPv4Config name: eth1 routeMetric: 4097", "!DHCPv4Config name: eth2", "- address: 192.0.2.1 - address: 2001:db8::53", "domains: - example.com",
		"servers: - ntp.example.com", "externalCloudProvider: enabled: true", "providerID: proxmox://dc1/100", "maxPods: 50",
		"validSubnets: - 192.0.2.11/32", "disk: /dev/vda", `example.com/ssd: "true"`, `rack: "010"`,
	}
	for name, c := range map[string]struct {
		base string
		node talos.Node
		want []string
	}{
		"control plane": {"controlplane.yaml", full(), append([]string{
			"kind: Layer2VIPConfig name: 192.0.2.9 link: eth0", "allowSchedulingOnControlPlanes: true", "advertisedSubnets: - 192.0.2.11/32",
			"nodeTaints: gpu: yes:NoSchedule slow: PreferNoSchedule", "api-audiences: https://kubernetes.default.svc service-account-issuer: https://kubernetes.default.svc",
		}, common...)},
		"worker": {"worker.yaml", full(), append([]string{
			"!Layer2VIPConfig", "!allowScheduling", "!nodeTaints", "!etcd:", "!service-account-issuer", `key: own - effect: NoSchedule key: gpu value: "yes"`,
		}, common...)},
		"external": {"controlplane.yaml", withExternal(), []string{
			"kind: Layer2VIPConfig name: 198.51.100.10 link: eth1", "address: 169.254.35.255/32", "name: pve-k8s-external", "vip='198.51.100.10'", "validSubnets: - 192.0.2.11/32",
		}},
		"external worker": {"worker.yaml", withExternal(), []string{"!198.51.100.10", "gateway='198.51.100.1'"}},
		"dhcp": {"controlplane.yaml", talos.Node{Hostname: "010", Networks: []talos.Network{{VIP: "192.0.2.10"}}}, []string{
			`hostname: "010"`, "kind: DHCPv4Config name: eth0 ignoreHostname: true", "!validSubnets", "!externalCloudProvider", "- 10.244.0.0/16",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			base, err := os.ReadFile(filepath.Join(dir, c.base))
			must(t, err)
			rendered, err := talos.Render(string(base), c.node)
			must(t, err)
			delivered, err := cloudinit.Normalize(rendered.Config)
			must(t, err)
			must(t, os.WriteFile(filepath.Join(dir, name), delivered, 0o600))
			talosctl(t, "validate", "--mode", "cloud", "--strict", "--config", name)

			args := []string{"machineconfig", "patch", c.base}
			for _, patch := range rendered.Patches {
				args = append(args, "--patch="+patch)
				expect(t, patch, "!LS0tLS1CRUdJT", "!token")
			}
			// A patch that changes nothing has talosctl write our result in its own order and style.
			theirs, ours := talosctl(t, args...), talosctl(t, "machineconfig", "patch", name, "--patch=debug: false")
			if ours != theirs {
				t.Errorf("the first configuration:\n%s\nis not the patched one:\n%s", ours, theirs)
			}
			expect(t, theirs, c.want...)
			if c.base == "controlplane.yaml" {
				expectEtcdClient(t, rendered)
			}
		})
	}
}

// expectEtcdClient verifies the certificate as etcd's TLS does.
func expectEtcdClient(t *testing.T, rendered talos.Rendered) {
	certificate, err := base64.StdEncoding.DecodeString(rendered.EtcdCertificate)
	must(t, err)
	key, err := base64.StdEncoding.DecodeString(rendered.EtcdKey)
	must(t, err)
	pair, err := tls.X509KeyPair(certificate, key)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	must(t, err)
}

// separated has the documents that Talos 1.14 generates in place of legacy keys.
const separated = `
machine: {type: controlplane}
---
{apiVersion: v1alpha1, kind: KubeClusterConfig, endpoint: "https://192.0.2.10:6443"}
---
{apiVersion: v1alpha1, kind: KubeNodeConfig, taints: {node-role.kubernetes.io/control-plane: NoSchedule}}
---
{apiVersion: v1alpha1, kind: KubeletConfig, config: {}}
---
{apiVersion: v1alpha1, kind: KubeNetworkConfig, podSubnets: [10.244.0.0/16], serviceSubnets: [10.96.0.0/12]}
---
{apiVersion: v1alpha1, kind: KubeServiceAccountConfig, issuer: {issuerURL: "https://192.0.2.10:6443"}}
---
{apiVersion: v1alpha1, kind: UnattendedInstallConfig, provisioning: {diskSelector: {match: "true"}}}
`

func TestSettingsFollowABaseIntoItsSeparateDocuments(t *testing.T) {
	rendered, err := talos.Render(separated, full())
	must(t, err)
	expect(t, rendered.Config,
		"!192.0.2.10", "!10.244.0.0", "!node-role", "!$patch", "!kubelet:", "!nodeLabels", "!nodeTaints", "!allowScheduling", "!install:", "!controlPlane", "!apiServer",
		"kind: KubeClusterConfig endpoint: https://192.0.2.9:6443", "taints: gpu: yes:NoSchedule", "nodeIP: validSubnets: - 192.0.2.11/32 labels:",
		"kind: KubeletConfig config: providerID: proxmox://dc1/100", "kind: KubeNetworkConfig podSubnets: - 10.50.0.0/16", "issuerURL: https://kubernetes.default.svc",
		`match: disk.dev_path == "/dev/vda"`, "externalCloudProvider: enabled: true")
	expect(t, strings.Join(rendered.Patches, ""), "node-role.kubernetes.io/control-plane: $patch: delete")
}

func TestTheBaseKeepsItsOwnIssuerAndSubnets(t *testing.T) {
	rendered, err := talos.Render(`{machine: {type: controlplane, kubelet: {nodeIP: {validSubnets: [10.0.0.0/8]}}},
cluster: {etcd: {advertisedSubnets: [10.0.0.0/8]}, apiServer: {extraArgs: {service-account-issuer: "https://id.example.com"}}}}`, full())
	must(t, err)
	expect(t, rendered.Config, "https://id.example.com", "!kubernetes.default.svc", "!192.0.2.11/32")
	must(t, yaml.Unmarshal([]byte(rendered.Config), &struct{}{}))
}

func TestWhatTalosWouldRefuseIsRefusedWithoutQuotingTheBase(t *testing.T) {
	const worker = "machine: {type: worker, token: s3cret}"
	for _, c := range []struct {
		base, want string
		edit       func(*talos.Node)
	}{
		{"s3cret.yaml", "not a series of YAML mappings", nil},
		{"machine: *s3cret", "not a series of YAML mappings", nil},
		{"context: s3cret", "machine.type", nil},
		{"#cloud-config\n" + worker, "Remove that line", nil},
		{worker + strings.Repeat("\n", 1<<20), "at most 1 MiB", nil},
		{"machine: {type: worker, features: {stableHostname: true}}", "talos_version v1.12", nil},
		{"machine: {type: worker, network: {hostname: s3cret}}", "machine.network.hostname", nil},
		{"machine: {type: worker, network: {nameservers: [192.0.2.1]}}", "which dns sets too", nil},
		{"machine: {type: worker, network: {disableSearchDomain: true}}", "searchDomains.disableDefault", nil},
		{"machine: {type: worker, time: {servers: [s3cret]}}", "which ntp sets too", nil},
		{worker, "lower-case", func(n *talos.Node) { n.Hostname = "a\nb: c" }},
		{worker, "192.0.2.21/24", func(n *talos.Node) { n.Networks[0].Address = "192.0.2.11" }},
		{worker, "beside a static address", func(n *talos.Node) { n.Networks[1].Gateway = "192.0.2.1" }},
		{worker, "other than the node's own", func(n *talos.Node) { n.Networks[0].VIP = "192.0.2.11" }},
		{worker, "set gateway", func(n *talos.Node) { n.Networks[0].Routes[0].To = "0.0.0.0/0" }},
		{worker, "a URL", func(n *talos.Node) { n.Endpoint = "192.0.2.9" }},
		{worker, "lets a worker give itself", func(n *talos.Node) { n.Labels["node-role.kubernetes.io/worker"] = "" }},
		{worker, "the kubelet sets it", func(n *talos.Node) { n.Labels["kubernetes.io/hostname"] = "other" }},
		{worker, "key=value:Effect", func(n *talos.Node) { n.Taints[0] = "gpu=yes" }},
		{separated, "the only taint with its key", func(n *talos.Node) { n.Taints[1] = "gpu:NoExecute" }},
	} {
		node := full()
		if c.edit != nil {
			c.edit(&node)
		}
		if _, err := talos.Render(c.base, node); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}
