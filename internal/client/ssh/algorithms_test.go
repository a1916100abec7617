package ssh

import (
	"crypto/rand"
	"crypto/rsa"
	"slices"
	"testing"

	"golang.org/x/crypto/ssh"
)

func rsaKeyOnRecord(t *testing.T, hosts string) (*knownHosts, ssh.PublicKey) {
	t.Helper()
	private, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	key, err := ssh.NewPublicKey(&private.PublicKey)
	if err != nil {
		t.Fatal(err)
	}
	known, err := loadKnownHosts(hosts + " " + string(ssh.MarshalAuthorizedKey(key)))
	if err != nil {
		t.Fatal(err)
	}
	return known, key
}

func TestHostKeyAlgorithmsFollowWhatIsOnRecord(t *testing.T) {
	for hosts, want := range map[string]struct{ offered, withheld string }{
		"pve1":                 {ssh.KeyAlgoRSASHA512, ssh.KeyAlgoED25519},
		"@cert-authority pve1": {ssh.CertAlgoED25519v01, ssh.CertAlgoRSAv01},
		"pve2":                 {ssh.KeyAlgoED25519, "ssh-dss"},
	} {
		known, _ := rsaKeyOnRecord(t, hosts)
		got := known.algorithms("pve1:22")
		if !slices.Contains(got, want.offered) || slices.Contains(got, want.withheld) || slices.Contains(got, ssh.KeyAlgoRSA) {
			t.Errorf("%s gives %v, want %+v and no SHA-1", hosts, got, want)
		}
	}
}

func TestAWildcardCoversOnlyItsOwnPort(t *testing.T) {
	known, key := rsaKeyOnRecord(t, "pve*")
	for address, trusted := range map[string]bool{"pve1:22": true, "pve1:2222": false} {
		if err := known.verify(&target{address: address, login: &credentials{}}, key); (err == nil) != trusted {
			t.Errorf("%s gives %v", address, err)
		}
	}
}

func TestAnAuthorityOutranksALaterPlainKey(t *testing.T) {
	_, key := rsaKeyOnRecord(t, "pve1")
	line := " " + string(ssh.MarshalAuthorizedKey(key))
	known, err := loadKnownHosts("@cert-authority pve1" + line + "pve1 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB\n")
	if err != nil {
		t.Fatal(err)
	}
	got := known.algorithms("pve1:22")
	if certificate := slices.Index(got, ssh.CertAlgoED25519v01); certificate < 0 || certificate > slices.Index(got, ssh.KeyAlgoED25519) {
		t.Errorf("got %v, want the certificates first", got)
	}
}
