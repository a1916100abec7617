package ssh

import (
	"testing"

	"golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/test/testenv/openssh"
	"terraform-provider-pve/internal/test/testenv/saved"
)

func TestKeysAndKnownHostsReadAlikeHoweverTheyWereSaved(t *testing.T) {
	private := func(value string) (string, error) {
		login, err := newCredentials("ssh", "root", value, "", nil)
		if err != nil {
			return "", err
		}
		return fingerprint(login.key), nil
	}
	key := openssh.NewKey(t).Private
	saved.Alike(t, key, private)
	saved.Alike(t, key, saved.ByPath(t, private))
	saved.RefusesOddPaths(t, maxKeyMiB, private)

	known := func(value string) (string, error) {
		hosts, err := loadKnownHosts(value)
		if err != nil {
			return "", err
		}
		var found string
		for _, entry := range append(hosts.db.HostKeys("pve1:22"), hosts.db.HostKeys("pve2:2222")...) {
			found += ssh.FingerprintSHA256(entry.PublicKey)
		}
		return found, nil
	}
	signer, err := ssh.ParsePrivateKey([]byte(key))
	if err != nil {
		t.Fatal(err)
	}
	public := string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
	for _, read := range []saved.Reader{known, saved.ByPath(t, known)} {
		saved.Alike(t, "pve1 "+public+"[pve2]:2222 "+public, read)
		saved.Joined(t, "pve1 "+public, "", "[pve2]:2222 "+public, read)
	}
	saved.RefusesOddPaths(t, maxKnownHostsMiB, known)
}
