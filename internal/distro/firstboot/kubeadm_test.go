package firstboot_test

import (
	"os"
	"strings"
	"testing"

	"terraform-provider-pve/internal/distro"
)

const storedConfig = "controlPlaneEndpoint: 192.0.2.10:6443\nkubernetesVersion: v1.34.3\nnetworking:\n  podSubnet: 10.244.0.0/16\n  serviceSubnet: 10.96.0.0/12\n"

var (
	controlPlane = specOf("kubeadm", distro.ControlPlane)
	worker       = specOf("kubeadm", distro.Worker)
)

func TestABareImageBecomesTheFirstControlPlane(t *testing.T) {
	t.Parallel()
	spec := controlPlane
	spec.ExternalCloudProvider, spec.Schedulable, spec.NTP, spec.ImageRepository = true, true, []string{"ntp.example.com", "2001:db8::1"}, "mirror.test/k8s"
	spec.Labels, spec.Taints = map[string]string{"tier": "true", "example.com/n": "012"}, []string{"gpu=no:NoSchedule"}
	spec.Configs = kubeadmConfig(`kind: InitConfiguration
skipPhases: [addon/coredns]
timeouts: {controlPlaneComponentHealthCheck: 15m}
nodeRegistration:
  kubeletExtraArgs: [{name: v, value: "2"}]
---
kind: ClusterConfiguration
apiServer: {certSANs: ["{{node-name}}.example.com"]}
`)
	g := newGuest(t)
	g.meta["cluster-init"] = "true"
	g.write("failures", "curl\n")
	g.boot(spec)
	wantAll(t, g.read("calls"), "install qemu-guest-agent", "install containerd iptables conntrack", "install kubeadm=1.34.3-* kubelet=1.34.3-* kubectl=1.34.3-*",
		"apt-mark hold kubeadm kubelet kubectl", "swapoff -a", "modprobe -a overlay br_netfilter", "kubeadm config validate", "init.yaml --skip-phases preflight,addon/coredns --skip-token-print",
		"label node prod-1 node.kubernetes.io/exclude-from-external-load-balancers-")
	wantNone(t, g.read("calls"), "kubeadm join", "upload-certs")
	wantAll(t, g.read("var/lib/pve-k8s/init.yaml"), "name: 'prod-1'", "advertiseAddress: '192.0.2.11'", "proxmox://dc1/101", "value: external", "name: v\n",
		"example.com/n=012,tier=true", "key: gpu", "ttl: 0s", "certificateValidityPeriod: 87600h", "- 192.0.2.10\n", "prod-1.example.com", "addon/coredns")
	wantNone(t, g.read("var/lib/pve-k8s/init.yaml"), "node-role.kubernetes.io", "{{")
	for name, phrase := range map[string]string{
		"etc/machine-id":                            "0a1b2c3d000040008000000000000001\n",
		"etc/fstab":                                 "/dev/sda1 / ext4 defaults 0 1\n#/swap.img",
		"etc/sysctl.d/99-zz-pve-k8s.conf":           "net.ipv4.ip_forward = 1",
		"etc/containerd/config.toml":                `sandbox_image = "mirror.test/k8s/pause:`,
		"etc/apt/sources.list.d/kubernetes.list":    "https://pkgs.k8s.io/core:/stable:/v1.34/deb/ /",
		"etc/systemd/timesyncd.conf.d/pve-k8s.conf": "NTP=ntp.example.com 2001:db8::1\n",
		"etc/kubernetes/pki/etcd/ca.key":            bundles()["kubeadm"].EtcdCA.Key,
		"etc/kubernetes/pki/sa.pub":                 "BEGIN PUBLIC KEY",
		"kube-vip-during-init":                      "path: '/etc/kubernetes/super-admin.conf'",
		"etc/kubernetes/manifests/kube-vip.yaml":    "path: '/etc/kubernetes/admin.conf'",
	} {
		wantAll(t, g.read(name), phrase)
	}
	if len(g.holding(privateKey)) != 4 || len(g.holding(bundles()["kubeadm"].Token)) == 0 {
		t.Errorf("want four keys and the token, got %q", g.holding(privateKey))
	}

	must(t, g.run(g.path("usr/local/lib/pve-k8s/bootstrap.sh")))
	if calls := g.read("calls"); calls != "" {
		t.Errorf("a later boot ran:\n%s", calls)
	}
}

func TestAWorkerOnAPreparedImageJoinsWithNoDownloadAndNoCAKey(t *testing.T) {
	t.Parallel()
	image := worker
	image.Role = distro.Image
	g := newGuest(t).boot(image)
	wantAll(t, g.read("calls"), "pull registry.k8s.io/kube-apiserver:v1.34.3", "pull ghcr.io/kube-vip/kube-vip:")
	wantNone(t, g.read("calls"), "kubeadm init", "kubeadm join", "pve-k8s-bootstrap.service")
	if held := append(g.holding(privateKey), g.holding(bundles()["kubeadm"].Token)...); held != nil {
		t.Errorf("the image holds secrets: %q", held)
	}

	g.meta["cluster-init"] = "true" // Means nothing to a worker.
	delete(g.meta, "primary-address")
	g.write("failures", "kubeadm join --config\n")
	g.write("etc/kubernetes/manifests/mine.yaml", "mine")
	g.boot(worker)
	wantNone(t, g.read("calls"), "apt-get", "curl", "pull", "kubeadm init")
	if calls := g.read("calls"); strings.Count(calls, "kubeadm join --config") != 2 || g.read("etc/kubernetes/manifests/mine.yaml") != "mine" {
		t.Errorf("want a second attempt that keeps the user's pod:\n%s", calls)
	}
	wantAll(t, g.read("var/lib/pve-k8s/join.yaml"), "value: '192.0.2.77'", "- sha256:")
	if held := g.holding(privateKey); held != nil {
		t.Errorf("the worker holds keys: %q", held)
	}
}

func TestAControlPlaneNeverStartsASecondCluster(t *testing.T) {
	t.Parallel()
	t.Run("not chosen, and the API is silent", func(t *testing.T) {
		t.Parallel()
		g := preparedGuest(t).bootFails(controlPlane, "not chosen to start one")
		wantNone(t, g.read("calls"), "kubeadm init --config", "kubeadm join")
	})
	t.Run("chosen, but etcd has data", func(t *testing.T) {
		t.Parallel()
		g := preparedGuest(t)
		g.meta["cluster-init"] = "true"
		g.write("var/lib/etcd/member/snap/db", "data")
		wantNone(t, g.bootFails(controlPlane, "holds a cluster's data").read("calls"), "kubeadm init --config", "\nkubeadm reset")
	})
	t.Run("chosen, but the cluster answers", func(t *testing.T) {
		t.Parallel()
		g := preparedGuest(t)
		g.meta["cluster-init"] = "true"
		g.write("stored", storedConfig)
		g.write("var/lib/etcd/member/snap/db", "old-member-data")
		g.write("failures", "kubeadm join --config\n")
		wantNone(t, g.boot(controlPlane).read("calls"), "kubeadm init --config")
		wantAll(t, g.read("var/lib/pve-k8s/join.yaml"), "controlPlane:", "key: node-role.kubernetes.io/control-plane")
		wantAll(t, g.read("etc/kubernetes/pki/ca.key"), bundles()["kubeadm"].CA.Key)
		if g.read("var/lib/etcd/member/snap/db") != "" || len(g.holding("old-member-data")) != 1 {
			t.Error("the old etcd data was not set aside")
		}
	})
}

func TestAWrongPreinstalledVersionIsNeverUsed(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t).with("v1.34.30", "kubelet")
	g.write("shadowed", "")
	wantNone(t, g.bootFails(worker, "hides the package's").read("calls"), "kubeadm join")

	must(t, os.Remove(g.path("bin/apt-get")))
	g.bootFails(worker, "lacks kubelet v1.34.3, and only Debian and Ubuntu")

	must(t, os.Remove(g.path("shadowed")))
	wantAll(t, g.with("", "apt-get").boot(worker).read("calls"), "install kubelet=1.34.3-*\n", "kubeadm join")
}

func TestTheUsersContainerdAndTypingMistakesAreNotOverridden(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t)
	g.write("etc/containerd/config.toml", "root = '/data'\n")
	g.bootFails(worker, "lacks SystemdCgroup")

	g.write("etc/containerd/config.toml", "root = '/data'\n  SystemdCgroup = false\n")
	misspelt := worker
	misspelt.Configs = kubeadmConfig("kind: JoinConfiguration\ncaCertPath: ca.pem\n") // Only kubeadm itself finds fault with this.
	wantNone(t, g.bootFails(misspelt, "Correct kubeadm_config").read("calls"), "kubeadm join")
	wantAll(t, g.read("etc/containerd/config.toml"), "root = '/data'\n  SystemdCgroup = true\n")
}

func TestShellTextInAPatchOrTheMetaDataStaysText(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t)
	text := "$(touch " + g.path("ran") + ")`touch " + g.path("ran") + "`&\\1"
	spec := worker
	spec.Configs = kubeadmConfig("kind: JoinConfiguration\nnodeRegistration:\n  kubeletExtraArgs:\n  - name: x\n    value: |\n      END_OF_FILE\n      " + text + "\n")
	g.meta["node-name"] = text
	g.bootFails(spec, "unusual characters")
	g.meta["node-name"] = "123"
	wantAll(t, g.boot(spec).read("var/lib/pve-k8s/join.yaml"), text, "name: '123'")
	if _, err := os.Stat(g.path("ran")); err == nil {
		t.Error("the text was run")
	}
}
