package k3s

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/test/testenv/expect"
)

type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	text        string
}

// newAuthority makes a root if issuer is nil.
func newAuthority(t *testing.T, name string, issuer *authority) *authority {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	if issuer == nil {
		issuer = &authority{certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	expect.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	expect.NoError(t, err)
	return &authority{certificate, key, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))}
}

func TestATokenPinsAChainAsK3sHashesIt(t *testing.T) {
	t.Parallel()
	root, unrelated := newAuthority(t, "root", nil), newAuthority(t, "unrelated", nil)
	middle := newAuthority(t, "middle", root)
	ca := newAuthority(t, "server", middle)
	for name, c := range map[string]struct {
		file   string
		hashed []byte
	}{
		"in order":         {ca.text + middle.text + root.text, root.certificate.Raw},
		"root not last":    {ca.text + root.text + middle.text, root.certificate.Raw},
		"without its root": {ca.text + middle.text, []byte(ca.text + middle.text)},
		"two roots":        {root.text + unrelated.text, []byte(root.text + unrelated.text)},
	} {
		chain, err := cert.ParseCertsPEM([]byte(c.file))
		expect.NoError(t, err)
		boot, err := Distribution{}.FirstBoot(t.Context(), distro.Node{Role: distro.Worker}, "")
		expect.NoError(t, err)
		join := boot.JoinFiles(distro.Cluster{Bundle: pki.Bundle{CA: pki.KeyPair{Certificate: c.file}}, CAChain: chain})["join.yaml"]
		if want := fmt.Sprintf("K10%x::node:", sha256.Sum256(c.hashed)); !strings.Contains(join, want) {
			t.Errorf("%s: %s is missing from:\n%s", name, want, join)
		}
	}
}
