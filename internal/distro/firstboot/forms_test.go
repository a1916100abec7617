package firstboot_test

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/test/testenv/saved"
)

func TestTheRenderingIsTheSameHoweverTheFilesWereSaved(t *testing.T) {
	rendering := func(distribution string, set func(*firstboot.Spec, string)) saved.Reader {
		return func(text string) (string, error) {
			spec := specOf(distribution, distro.Worker)
			set(&spec, text)
			out, err := firstboot.Render(spec)
			return out.Revision + out.UserData, err
		}
	}
	kubeadm := rendering("kubeadm", func(s *firstboot.Spec, text string) { s.Configs = kubeadmConfig(text) })
	k3s := rendering("k3s", func(s *firstboot.Spec, text string) { s.Configs = k3sConfig(text) })
	const join = "kind: JoinConfiguration\nnodeRegistration:\n  imagePullPolicy: Never\n"
	saved.Alike(t, join, kubeadm)
	saved.Joined(t, join, "---\n", "kind: KubeletConfiguration\nmaxPods: 200\n", kubeadm)
	saved.Alike(t, "kubelet-arg:\n  - max-pods=200\n", k3s)
	saved.Joined(t, "debug: true\n", "", "selinux: true\n", k3s)
	saved.Alike(t, "#cloud-config\npackages: [curl]\n", rendering("k3s", func(s *firstboot.Spec, text string) { s.UserData = text }))
	saved.Alike(t, bundles()["k3s"].Encode()+"\n", rendering("k3s", func(s *firstboot.Spec, text string) { s.Secrets = text }))

	_, err := k3s(saved.Aliases(2))
	wantAll(t, fmt.Sprint(err), "aliases", "1 MiB")
}
