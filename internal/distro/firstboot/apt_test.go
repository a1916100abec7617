package firstboot_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/test/testenv/need"
)

// withRealApt has apt and dpkg work under the scratch root, with a local repository of Kubernetes'
// packages. It returns false where they are not installed.
func (g *guest) withRealApt() bool {
	g.t.Helper()
	for _, tool := range []string{"apt-get", "apt-ftparchive", "dpkg", "gpg", "gpgconf"} {
		if _, ok := need.System(g.t, tool); !ok {
			return false
		}
	}
	script, err := filepath.Abs("testdata/repository.sh")
	must(g.t, err)
	run(g.t, "/bin/bash", script, g.with("", "curl", "update-ca-certificates").root)
	return true
}

// unpackForRepository leaves the bootstrap ready to run, with a directory where a spec takes only a URL.
func (g *guest) unpackForRepository(spec firstboot.Spec) {
	g.t.Helper()
	g.cutPower(spec, "swapoff")
	g.write("etc/pve-k8s/package-repository", fmt.Sprintf("file:%s/core:/stable:/v1.34/deb/", g.path("served")))
}

func TestAptRecoversFromAPowerCutInDpkg(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"preinst", "postinst"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			g := preparedGuest(t)
			if !g.withRealApt() {
				return
			}
			g.unpackForRepository(worker)
			g.write("cut-in-kubelet-"+script, "")
			if g.run(g.path(bootstrapScript)) == nil || g.read("var/lib/dpkg/updates/0000") == "" {
				t.Fatalf("dpkg was not interrupted:\n%s", g.output)
			}
			g.write("versions/kubeadm", "") // As if never flushed.
			wantAll(t, g.rerun().read("calls"), "kubeadm join --config")
			wantAll(t, g.read("var/lib/dpkg/status"), "kubeadm\nStatus: hold ok installed", "kubelet\nStatus: hold ok installed")
			wantAll(t, g.read("versions/kubeadm")+g.read("versions/kubelet"), "v1.34.3\nv1.34.3\n")
		})
	}
}

func TestAnExpiredKeyIsTakenFromALaterMinorVersionsFolder(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t)
	if !g.withRealApt() {
		return
	}
	g.unpackForRepository(worker)
	key := func(minor string) string { return "served/core:/stable:/v1." + minor + "/deb/Release.key" }
	g.write(key("34"), g.read("expired.key"))
	g.write(key("35"), g.read("expired.key"))
	if g.run(g.path(bootstrapScript)) == nil {
		t.Fatalf("an expired key was accepted:\n%s", g.output)
	}
	wantAll(t, g.read("var/lib/pve-k8s/failed"), "apt refuses the signature")
	if _, err := os.Stat(g.path("versions/kubelet")); err == nil {
		t.Error("a package was installed all the same")
	}

	g.write(key("37"), g.read("extended.key"))
	wantAll(t, g.rerun().read("versions/kubelet"), "v1.34.3")
	wantAll(t, g.read("etc/apt/sources.list.d/kubernetes.list"), "deb [signed-by=", "kubernetes.asc] file:", "/v1.34/deb/ /")
}
