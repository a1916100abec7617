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
	m := &model{}
	if err := m.trustPinned(proxmox.Trust{}, presented{chains, "127.0.0.1"}, &model{}, &model{}); err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(m.CA.ValueString()))
	connection, err := tls.Dial("tcp", server.Listener.Addr().String(), &tls.Config{RootCAs: roots})
	if err != nil {
		t.Fatal(err)
	}
	connection.Close()

	err = m.trustPinned(proxmox.Trust{}, presented{chains, "192.0.2.1"}, &model{}, &model{})
	if err == nil || !strings.Contains(err.Error(), "127.0.0.1") {
		t.Fatalf("a host that the certificate does not name gives %v", err)
	}
}
