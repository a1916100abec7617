package firstboot_test

import (
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
	"terraform-provider-pve/internal/test/testenv/need"
)

// The real kubeadm and kubectl work on a real API server. Only the join itself is a stand-in.
func TestRebuiltControlPlanesUpgradeTheStoredConfigurationAndThenTheAddons(t *testing.T) {
	t.Parallel()
	k := kubeenv.Start(t)
	kubectl := func(args string) string {
		t.Helper()
		out, err := exec.CommandContext(t.Context(), need.Program(t, "kubectl"),
			append([]string{"--kubeconfig", k.KubeconfigPath, "--cache-dir", t.TempDir(), "-n", "kube-system"}, strings.Fields(args)...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("kubectl %s: %v\n%s", args, err, out)
		}
		return string(out)
	}
	bundle := bundles()["kubeadm"]
	bundle.Endpoint = strings.TrimPrefix(k.Config.Host, "https://")
	bundle.CA = pki.KeyPair{Certificate: string(k.Authority.Certificate), Key: string(k.Authority.Key)}
	spec := controlPlane
	spec.APIVIP, spec.Secrets, spec.KubernetesVersion = "", bundle.Encode(), "1.33.5"
	rebuilt := func(name string) *guest {
		g := preparedGuest(t).with("v"+spec.KubernetesVersion, "kubeadm", "kubelet", "kubectl")
		g.meta["node-name"] = name
		g.write("real-api", "")
		return g
	}

	// What `kubeadm init` leaves of a 1.33 cluster with an older CoreDNS, and a second control plane.
	kubectl("create clusterrolebinding kubeadm:cluster-admins --clusterrole cluster-admin --group kubeadm:cluster-admins")
	old := spec
	old.Configs = kubeadmConfig("kind: ClusterConfiguration\ndns: {imageTag: v1.12.0}\n")
	first := preparedGuest(t).with("v1.33.5", "kubeadm", "kubelet", "kubectl")
	first.meta["cluster-init"] = "true"
	first.boot(old)
	for _, phase := range []string{"upload-config", "addon"} {
		out, err := exec.CommandContext(t.Context(), need.Program(t, "kubeadm"), "init", "phase", phase, "all",
			"--config", first.path("var/lib/pve-k8s/init.yaml"), "--kubeconfig", k.KubeconfigPath).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	k.Boot("cp-2")
	_, err := k.Client.CoreV1().Pods("kube-system").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-apiserver-cp-2", Labels: map[string]string{"component": "kube-apiserver"}},
		Spec:       corev1.PodSpec{NodeName: "cp-2", Containers: []corev1.Container{{Name: "kube-apiserver", Image: "mirror.test:5000/kube-apiserver:v1.33.5"}}},
	}, metav1.CreateOptions{})
	must(t, err)
	const stored, addons = "get configmap kubeadm-config kubelet-config -o yaml", "get daemonset/kube-proxy deployment/coredns -o jsonpath={..image}"

	spec.KubernetesVersion = "1.35.0"
	rebuilt("cp-1").bootFails(spec, "one minor version at a time")
	spec.KubernetesVersion = "1.34.3"
	moved := spec
	moved.PodCIDR = "10.32.0.0/16"
	rebuilt("cp-1").bootFails(moved, "podSubnet is 10.244.0.0/16")
	wantAll(t, kubectl(stored), "kubernetesVersion: v1.33.5")

	spec.Configs = kubeadmConfig("kind: KubeletConfiguration\nmaxPods: 77\n")
	calls := rebuilt("cp-1").boot(spec).read("calls")
	if strings.Index(calls, "kubeadm join") < strings.Index(calls, "upload-config") {
		t.Errorf("want the upload before the join:\n%s", calls)
	}
	after := kubectl(stored)
	wantAll(t, after, "kubernetesVersion: v1.34.3", "maxPods: 77", "certificateValidityPeriod: 87600h")
	// An older worker's kubeadm reads this API version, and refuses feature gates that it does not know.
	wantAll(t, after, "apiVersion: kubeadm.k8s.io/v1beta4")
	wantNone(t, after, "featureGates")
	wantAll(t, kubectl(addons), "kube-proxy:v1.33.5", "coredns:v1.12.0")
	token := kubectl("get secret bootstrap-token-" + bundle.Token[:6] + " -o jsonpath={.data}")
	wantAll(t, token, "usage-bootstrap-signing", "usage-bootstrap-authentication")
	wantNone(t, token, "expiration")

	rebuilt("cp-2").boot(spec)
	images := kubectl(addons)
	wantAll(t, images, "kube-proxy:v1.34.3", "coredns:")
	wantNone(t, images, "coredns:v1.12.0")

	// The API server also accepts both forms of kube-vip.
	k3s := newGuest(t).with("v1.34.3+k3s1", "k3s").boot(specOf("k3s", "control-plane"))
	static := preparedGuest(t)
	static.meta["cluster-init"] = "true"
	kubectl("create -f " + k3s.path("var/lib/rancher/k3s/server/manifests/kube-vip.yaml") +
		" -f " + static.boot(controlPlane).path("etc/kubernetes/manifests/kube-vip.yaml") + " --dry-run=server --validate=strict")
}
