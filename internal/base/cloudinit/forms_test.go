package cloudinit_test

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/test/testenv/saved"
)

func normalized(text string) (string, error) {
	data, err := cloudinit.Normalize(text)
	return string(data), err
}

func TestDataReadsAlikeHoweverItWasSaved(t *testing.T) {
	for _, clean := range []string{"#cloud-config\n# zoë\npackages: [curl]\n", "#!/bin/sh\necho a \\\n  b\n", "version: v1alpha1\nmachine: {type: worker}\n"} {
		saved.Alike(t, clean, normalized)
		saved.Alike(t, clean, saved.InBase64(normalized))
		saved.Alike(t, clean, func(text string) (string, error) { return normalized(gzipped(text)) })
	}
	saved.Alike(t, "version: 2\nethernets:\n  eth0: {dhcp4: true}\n", func(text string) (string, error) {
		data, err := cloudinit.NormalizeNetwork(text)
		return string(data), err
	})
	keys := func(text string) (string, error) {
		lines, err := cloudinit.ParseSSHKeys(text)
		return strings.Join(lines, "\n"), err
	}
	saved.Alike(t, fuzzKey+" zoë\n# old\nno-pty "+fuzzKey+"\n", keys)
	saved.Joined(t, fuzzKey+"\n", "", "no-pty "+fuzzKey+"\n", keys)
}

func TestSmallDataThatExpandsTooFarIsRefused(t *testing.T) {
	packedParts := func(count, size int) string {
		part := "--b\nContent-Type: application/gzip\nContent-Transfer-Encoding: base64\n\n" + gzipped("#!/bin/sh\n"+strings.Repeat("#", size)) + "\n"
		return "Content-Type: multipart/mixed; boundary=b\nMIME-Version: 1.0\n\n" + strings.Repeat(part, count) + "--b--\n"
	}
	for name, text := range map[string]string{
		"aliases":                           "#cloud-config\n" + saved.Aliases(17),
		"aliases for Talos":                 "machine: {}\n" + saved.Aliases(17),
		"aliases in a part":                 multipartOf("#cloud-config\n"+saved.Aliases(17), "#!/bin/sh\n"),
		"aliases in an archive":             "#cloud-config-archive\n- &a {content: " + strings.Repeat("x", 64<<10) + "}\n" + strings.Repeat("- *a\n", 300),
		"packed parts":                      packedParts(6, 3<<20),
		"parts too large to be looked into": packedParts(5, 5<<20),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := cloudinit.Normalize(text)
			wantProblem(t, err, "", "passes 16 MiB")
		})
	}
	for _, text := range []string{"#cloud-config\n" + saved.Aliases(15), packedParts(1, 5<<20)} {
		_, err := cloudinit.Normalize(text)
		must(t, err)
	}
}
