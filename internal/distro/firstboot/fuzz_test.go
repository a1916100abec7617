package firstboot_test

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/distro/kubevip"
)

// These reach shell scripts, TOML and YAML in the guest.
func FuzzAnAcceptedImageReferenceIsOnePlainWord(f *testing.F) {
	for _, seed := range []string{kubevip.DefaultImage, "registry.example.com:5000/k8s/", "a@sha256:" + strings.Repeat("0", 64), "https://mirror.example.com/k8s", "a\n", "a/$(b)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, spec := range []firstboot.Spec{{KubeVIPImage: text}, {ImageRepository: text}, {PackageRepository: text}} {
			spec.Distribution, spec.Role, spec.KubernetesVersion = "kubeadm", distro.Image, "1.34.3"
			err := firstboot.Check(t.Context(), spec, nil)
			if err == nil && (strings.ContainsAny(text, " \t\r\n\x00\"'`$\\;&|<>(){}[]#*?,=") || strings.HasPrefix(text, "-")) {
				t.Fatalf("%+v is accepted", spec)
			}
			if text == kubevip.DefaultImage && spec.KubeVIPImage != "" && err != nil {
				t.Fatal(err)
			}
		}
	})
}
