package cloudinit_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"terraform-provider-pve/internal/base/cloudinit"
)

const fuzzKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"

// Data passes through Normalize twice, in the bootstrap and in the node.
func FuzzNormalizedDataStaysAsItIs(f *testing.F) {
	for _, seed := range []string{
		"\ufeff  #cloud-config\r\n  users: [a]\r\n", gzipped("#!/bin/sh\ntrue"), multipartOf("#cloud-config\na: &a 1\nb: *a\n", "#!/bin/sh\n"),
		"##template:jinja\n#cloud-config\nuser: {{ x }}\n", "#cloud-config-archive\n- content: 'user: a'\n", `{"ignition":{}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		once, err := cloudinit.Normalize(text)
		if err != nil {
			return
		}
		twice, err := cloudinit.Normalize(string(once))
		if err != nil || !bytes.Equal(once, twice) || len(once) > cloudinit.MaxFileSize || !utf8.Valid(once) {
			t.Fatalf("%q became %q, then %q, %v", text, once, twice, err)
		}
		if files, err := (cloudinit.Seed{UserData: once, Username: "ops"}).Render(); err == nil && once != nil && !bytes.Equal(files.UserData, once) {
			t.Fatalf("the guest gets %q for %q", files.UserData, once)
		}
	})
}

func FuzzEachSSHKeyIsOneLineThatReadsBackAsItself(f *testing.F) {
	f.Add(fuzzKey + " a b\r\n# c\n" + `command="x y",no-pty ` + fuzzKey)
	f.Fuzz(func(t *testing.T, text string) {
		keys, _ := cloudinit.ParseSSHKeys(text)
		for _, key := range keys {
			again, err := cloudinit.ParseSSHKeys(key)
			if err != nil || !slices.Equal(again, []string{key}) || strings.ContainsAny(key, "\r\n") {
				t.Fatalf("%q reads back as %q, %v", key, again, err)
			}
		}
	})
}
