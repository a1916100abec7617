package all

import (
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func generate(t *testing.T, distribution string) pki.Bundle {
	t.Helper()
	b, err := FillBundle(pki.Bundle{Cluster: "prod", Distribution: distribution, Endpoint: "192.0.2.10:6443"}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestEachClientIsTrustedByItsOwnCAAloneAlsoOnASlowClock(t *testing.T) {
	for distribution, adminCA := range map[string]string{"kubeadm": "ca", "k3s": "client_ca"} {
		b := generate(t, distribution)
		c, err := b.Issue(time.Now(), time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		kubeconfig, err := clientcmd.Load([]byte(c.Kubeconfig))
		expect.NoError(t, err)
		admin := kubeconfig.AuthInfos["prod-admin"].ClientCertificateData
		for issuer, client := range map[string][]byte{adminCA: admin, "etcd_ca": []byte(c.Etcd.Certificate)} {
			chain, err := cert.ParseCertsPEM(client)
			expect.NoError(t, err)
			for _, a := range b.Authorities() {
				roots := x509.NewCertPool()
				roots.AppendCertsFromPEM([]byte(a.Pair.Certificate))
				_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, CurrentTime: time.Now().Add(-14 * time.Hour), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
				if (err == nil) != (a.Attribute == issuer) {
					t.Errorf("%s: the client of %s, checked against %s: %v", distribution, issuer, a.Attribute, err)
				}
			}
		}
		if b.RenewalDue(c, time.Now().Add(29*time.Minute), time.Hour) || !b.RenewalDue(c, time.Now().Add(31*time.Minute), time.Hour) {
			t.Error("renewal is not due at half of the lifetime")
		}
	}
}

func TestABundleIsReadWholeOrNotAtAll(t *testing.T) {
	b := generate(t, "k3s")
	text := b.Encode()
	if got, err := ParseBundle(text); got != b {
		t.Fatal(err)
	}
	for cut := 0; cut < len(text); cut += 7 {
		if _, err := ParseBundle(text[:cut]); err == nil {
			t.Fatalf("its first %d bytes were accepted", cut)
		}
	}
	for lacking, edit := range map[string]func(*pki.Bundle){
		"a CA of its distribution":        func(b *pki.Bundle) { b.EtcdPeerCA.Key = "" },
		"the agent token":                 func(b *pki.Bundle) { b.AgentToken = "" },
		"an endpoint":                     func(b *pki.Bundle) { b.Endpoint = "" },
		"a distribution that has bundles": func(b *pki.Bundle) { b.Distribution = "talos" },
	} {
		damaged := b
		edit(&damaged)
		if _, err := ParseBundle(damaged.Encode()); !errors.Is(err, pki.ErrDamaged) {
			t.Errorf("without %s: %v", lacking, err)
		}
	}
	if _, err := ParseBundle(strings.Replace(text, ":1:", ":2:", 1)); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Fatal(err)
	}
}

func TestK3sTakesNoTokenThatItWouldMisread(t *testing.T) {
	for _, token := range []string{"", "abcdef.0123456789abcdef", "K10short::server:x", "two words"} {
		if _, err := distro.ReadToken(FindInstaller("k3s"), "token", token); err == nil {
			t.Errorf("%q was accepted", token)
		}
	}
}

func FuzzAJoinTokenIsOneWordThatReadsBackAsItself(f *testing.F) {
	for _, seed := range []string{"abcdef.0123456789abcdef\n", "K10" + strings.Repeat("a", 64) + "::server:password", "\ufeffpassword"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, distribution := range Installers() {
			token, err := distro.ReadToken(distribution, "token", text)
			if again, _ := distro.ReadToken(distribution, "token", token); err == nil && (again != token || len(strings.Fields(token)) != 1) {
				t.Fatalf("%q became %q, then %q", text, token, again)
			}
		}
	})
}
