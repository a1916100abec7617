package firstboot_test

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

	"terraform-provider-pve/internal/distro"
)

func k3sGuest(t *testing.T) *guest {
	t.Helper()
	return newGuest(t).with("v1.34.3+k3s1", "k3s", "qemu-ga")
}

func TestKubeVIPOnK3sHoldsItsLeaseThroughItsOwnServer(t *testing.T) {
	t.Parallel()
	bundle, spec := bundles()["k3s"], specOf("k3s", distro.ControlPlane)
	before := render(t, spec).Revision
	bundle.Endpoint = vip + ":8443"
	spec.Secrets = bundle.Encode()
	g := k3sGuest(t).boot(spec)
	wantAll(t, g.read(dropIns+"50-pve-k8s-node.yaml"), "https-listen-port: 8443")
	wantAll(t, strings.Join(strings.Fields(g.read("var/lib/rancher/k3s/server/manifests/kube-vip.yaml")), " "),
		"name: KUBERNETES_SERVICE_HOST value: 127.0.0.1 ", `name: KUBERNETES_SERVICE_PORT value: "8443"`)
	if render(t, spec).Revision != before {
		t.Error("a change to kube-vip's manifest alone would rebuild the servers")
	}
}

func TestAK3sAgentThatWaitsForTheCCMHasJoined(t *testing.T) {
	t.Parallel()
	spec := specOf("k3s", distro.Worker)
	spec.ExternalCloudProvider = true
	activating := func(journal string) *guest {
		g := k3sGuest(t)
		g.write("journal", journal+"\n")
		g.write("failures", strings.Repeat("systemctl is-active\n", 60))
		return g
	}
	activating("Network policy controller waiting for removal of node.cloudprovider.kubernetes.io/uninitialized taint").boot(spec)
	activating("Failed to validate connection to cluster").bootFails(spec, "k3s-agent did not become ready")
}

type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	text        string
}

// newAuthority makes a root if issuer is nil.
func newAuthority(t *testing.T, name string, issuer *authority) *authority {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	if issuer == nil {
		issuer = &authority{certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	return &authority{certificate, key, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))}
}

func TestAK3sTokenPinsAChainAsK3sHashesIt(t *testing.T) {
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
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bundle, spec := bundles()["k3s"], specOf("k3s", distro.Worker)
			bundle.CA.Certificate = c.file
			spec.Secrets = bundle.Encode()
			wantAll(t, k3sGuest(t).boot(spec).read(dropIns+"51-pve-k8s-cluster.yaml"), fmt.Sprintf("K10%x::node:", sha256.Sum256(c.hashed)))
		})
	}
}
