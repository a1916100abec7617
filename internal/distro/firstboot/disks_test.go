package firstboot_test

import "testing"

func TestADataDiskThatIsNotMountedStopsTheBootstrapBeforeKubernetesWritesThere(t *testing.T) {
	t.Parallel()
	const script = "usr/local/sbin/pve-k8s-disks"
	g := preparedGuest(t)
	g.write(script, "echo 'pve-k8s: the data disk logs is not mounted at /var/log' >&2; echo more; exit 1\n")
	wantNone(t, g.bootFails(worker, "the data disk logs is not mounted at /var/log").read("calls"), "containerd", "kubeadm")
	g.write(script, "true\n")
	wantAll(t, g.rerun().read("calls"), "kubeadm join")
}
