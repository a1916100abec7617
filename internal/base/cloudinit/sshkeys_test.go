package cloudinit_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/base/cloudinit"
)

func TestKeysAreTakenAsPeopleTypeThem(t *testing.T) {
	const tokenType = "sk-ssh-ed25519@openssh.com"
	token := tokenType + " " + encoded(string(ssh.Marshal(struct{ Type, Key, Application string }{tokenType, strings.Repeat("k", 32), "ssh:"})))
	restricted := `from="192.0.2.0/24",command="echo a  b" ` + publicKey
	for item, want := range map[string][]string{
		" \n":            nil,
		publicKey + "\n": {publicKey},
		"\ufeff\n   # ops\r\n   " + publicKey + "\tcardno:0001  ops+ci@example.test\r\n\r\n\ufeff" + token + "\r\n": {
			publicKey + " cardno:0001 ops+ci@example.test", token,
		},
		publicKey + " first\n" + publicKey + " again": {publicKey + " first"},
		restricted + " backup":                        {restricted + " backup"},
	} {
		if got, err := cloudinit.ParseSSHKeys(item); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q, %v", item, got, err)
		}
	}
}

func TestWhatIsNoPublicKeyGetsTheFixAndIsNotShown(t *testing.T) {
	for _, c := range []struct{ item, phrase string }{
		{publicKey + "\n-----BEGIN OPENSSH PRIVATE KEY-----\n" + secret, "ssh-keygen -y"},
		{"PuTTY-User-Key-File-3: ssh-ed25519\n" + secret, "puttygen"},
		{"---- BEGIN SSH2 PUBLIC KEY ----\n" + secret, "ssh-keygen -i -f"},
		{"-----BEGIN PUBLIC KEY-----\n" + secret, "PKCS8"},
		{"~/.ssh/" + secret, "file("},
		{"id_ed25519.pub", "file("},
		{publicKey + "\n\n" + publicKey[:50] + " " + secret, "Line 3"},
		{publicKey + " a@b " + publicKey, "share a line"},
		{publicKey + ` a@b\n` + publicKey, "share a line"},
	} {
		_, err := cloudinit.ParseSSHKeys(c.item)
		wantProblem(t, err, "", c.phrase)
	}
}
