package cloudinit_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/cloudinit"
)

func TestImageIsACidataVolumeToOtherTools(t *testing.T) {
	if !installed(t, "bsdtar", "blkid") {
		return
	}
	for name, userData := range map[string]string{
		"small":          cloudConfig,
		"a whole sector": script + strings.Repeat("#", 2048-len(script)),
		"largest":        script + strings.Repeat("#", cloudinit.MaxFileSize-len(script)),
	} {
		t.Run(name, func(t *testing.T) {
			path, scratch := filepath.Join(t.TempDir(), "cidata.raw"), t.TempDir()
			t.Setenv("TMPDIR", scratch)
			files := render(t, cloudinit.Seed{UserData: []byte(userData), VendorData: []byte(script)})
			image, err := files.Image()
			must(t, err)
			if left, _ := os.ReadDir(scratch); len(left) > 0 || len(image)%(1<<20) != 0 {
				t.Errorf("the image has %d bytes and left %v behind", len(image), left)
			}
			must(t, os.WriteFile(path, image, 0o600))
			wantAll(t, run(t, "/sbin/blkid", "--probe", "--output", "export", path), "\nLABEL=cidata\n", "\nTYPE=iso9660\n")
			for name, want := range byName(files) {
				if got := run(t, "bsdtar", "-xOf", path, name); got != string(want) {
					t.Errorf("%s holds %.60q, want %.60q", name, got, want)
				}
			}
		})
	}
}
