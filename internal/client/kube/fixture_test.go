package kube_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/pvesim/kubesim/pki"
	"terraform-provider-pve/internal/test/testenv/executable"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const secret = "s3cr3t-marker"

// server answers with the credentials that it was shown. Its certificate holds the name "kubernetes".
type server struct {
	URL       string
	authority *pki.Authority
}

func startServer(t *testing.T) server {
	t.Helper()
	authority, err := pki.NewAuthority("test")
	must(t, err)
	pair, err := authority.Issue("kubernetes")
	must(t, err)
	certificate, err := tls.X509KeyPair(pair.Certificate, pair.Key)
	must(t, err)
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if certificates := r.TLS.PeerCertificates; len(certificates) > 0 {
			who = certificates[0].Subject.CommonName
		}
		if who == "revoked" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, who)
	}))
	s.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequestClientCert}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	return server{s.URL, authority}
}

// kubeconfig takes the user's settings as a YAML flow mapping.
func (s server) kubeconfig(user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: default
clusters:
- name: default
  cluster:
    server: %s
    certificate-authority-data: %s
contexts:
- name: default
  context: {cluster: default, user: default}
users:
- name: default
  user: %s
`, s.URL, base64.StdEncoding.EncodeToString(s.authority.Certificate), user)
}

func whoAmI(ctx context.Context, client *kube.Client) (string, error) {
	body, err := client.CoreV1().RESTClient().Get().AbsPath("/whoami").DoRaw(ctx)
	return string(body), client.Explain("ask", err)
}

func connect(t *testing.T, access kube.Access) *kube.Client {
	t.Helper()
	client, err := kube.New(access)
	must(t, err)
	return client
}

func wantUser(t *testing.T, client *kube.Client, want string) {
	t.Helper()
	if got, err := whoAmI(t.Context(), client); got != want || err != nil {
		t.Errorf("the server saw %q (%v), want %q", got, err, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
		t.Errorf("want an error with %q and no secret, got: %v", want, err)
	}
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, executable.Write(path, []byte(content), 0o700))
	return path
}

var must = expect.NoError
