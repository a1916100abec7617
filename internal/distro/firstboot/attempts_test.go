package firstboot_test

import (
	"strings"
	"testing"
)

func firstControlPlane(t *testing.T) *guest {
	t.Helper()
	g := preparedGuest(t)
	g.meta["cluster-init"] = "true"
	return g
}

// wantInOrder looks for each phrase after the one before it.
func wantInOrder(t *testing.T, text string, phrases ...string) {
	t.Helper()
	rest := text
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", phrase, text)
		}
	}
}

func TestInitWaitsForLateImages(t *testing.T) {
	t.Parallel()
	const (
		pull      = "crictl --runtime-endpoint unix:///run/containerd/containerd.sock pull ghcr.io/kube-vip/kube-vip:"
		preflight = "kubeadm init phase preflight"
	)
	g := firstControlPlane(t)
	g.write("failures", strings.Repeat(pull+"|no such host\n", 14))
	wantNone(t, g.bootFails(controlPlane, "(no such host). Check").read("calls"), "kubeadm init --config")

	// Twelve attempts take over two minutes.
	g.write("failures", strings.Repeat(pull+"\n"+preflight+"|[ERROR ImagePull]: timeout\n", 12))
	calls := g.boot(controlPlane).read("calls")
	before, _, _ := strings.Cut(calls, "kubeadm init --config")
	if strings.Count(before, pull) != 13 || strings.Count(before, preflight) != 13 {
		t.Errorf("want init after the pulls that succeeded:\n%s", calls)
	}
}

func TestAFailedCheckIsQuotedAndNotWaitedFor(t *testing.T) {
	t.Parallel()
	g := firstControlPlane(t)
	g.write("failures", strings.Repeat(`kubeadm init phase preflight|error execution phase preflight:\n\t[ERROR NumCPU]: 1 is less than 2\nTo see the stack trace`+"\n", 5))
	g.bootFails(controlPlane, "before kubeadm init failed: [ERROR NumCPU]: 1 is less than 2")
}

func TestAFailedInitGoesOnOverItsOwnEtcdData(t *testing.T) {
	t.Parallel()
	g := firstControlPlane(t)
	g.write("etc/kubernetes/pki/encryption.yaml", "mine")
	g.write("failures", strings.Repeat(`kubeadm init --config|error: error execution phase addon/coredns: timeout\nTo see the stack trace`+"\n", 3))
	g.bootFails(controlPlane, "failed three times: error: error execution phase addon/coredns: timeout")
	g.write("var/lib/etcd/member/snap/db", "workloads")
	g.write("etc/kubernetes/pki/apiserver.crt", "")
	delete(g.meta, "cluster-init") // As the provider leaves the seed once the Node is there.

	g.meta["primary-address"] = "192.0.2.12"
	g.bootFails(controlPlane, "etcd knows this node as 192.0.2.11")
	g.meta["primary-address"] = "192.0.2.11"
	wantInOrder(t, g.boot(controlPlane).read("calls"), "systemctl stop kubelet", "kubeadm init --config")
	wantNone(t, g.read("calls"), "kubeadm reset", "kubeadm join")
	if g.read("var/lib/etcd/member/snap/db") != "workloads" || g.read("etc/kubernetes/pki/encryption.yaml") != "mine" {
		t.Error("etcd's data or the user's file is gone")
	}
}

func TestAControlPlaneThatEnteredEtcdFinishesItsJoinWithTheMemberRunning(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t)
	g.write("stored", storedConfig)
	g.write("enters-etcd", "")
	g.write("failures", strings.Repeat("kubeadm join --config|error: cannot promote the learner\n", 10))
	wantNone(t, g.bootFails(controlPlane, "6443: error: cannot promote the learner").read("calls"), "kubeadm reset", "stop kubelet")
	g.write("var/lib/etcd/member/snap/db", "workloads")

	g.meta["cluster-init"] = "true"
	g.write("failures", "kubectl\n") // Silence must not turn a member into a founder.
	wantAll(t, g.boot(controlPlane).read("calls"), "--skip-phases preflight,control-plane-prepare,check-etcd,kubelet-start\n")
	wantNone(t, g.read("calls"), "kubeadm reset", "stop kubelet", "kubeadm init --config")
	wantAll(t, g.read("var/lib/etcd/member/snap/db"), "workloads")
}
