package token

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
)

// A proxy, or a host with a certificate of its own, has no CA to hand over.
func TestAPinnedCertificateServesAsTheAddonsRoot(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	chains := [][]*x509.Certificate{{server.Certificate()}}
	ca, err := AddonTLS{}.pinned(proxmox.Trust{}, serverCertificates{chains, "127.0.0.1"})
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(*ca))
	connection, err := tls.Dial("tcp", server.Listener.Addr().String(), &tls.Config{RootCAs: roots})
	if err != nil {
		t.Fatal(err)
	}
	connection.Close()

	_, err = AddonTLS{}.pinned(proxmox.Trust{}, serverCertificates{chains, "192.0.2.1"})
	if err == nil || !strings.Contains(err.Error(), "127.0.0.1") {
		t.Fatalf("a host that the certificate does not name gives %v", err)
	}
}
