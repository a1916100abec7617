package siteenv

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	"k8s.io/client-go/rest"

	"terraform-provider-pve/internal/pvesim/kubesim/pki"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// ServeTLS serves a name and loopback with a CA of its own, until the test ends.
func ServeTLS(t *testing.T, address, name string, handler http.Handler) (listening, ca string) {
	t.Helper()
	authority, err := pki.NewAuthority(name + " CA")
	expect.NoError(t, err)
	pair, err := authority.Issue(name)
	expect.NoError(t, err)
	certificate, err := tls.X509KeyPair(pair.Certificate, pair.Key)
	expect.NoError(t, err)
	listener, err := net.Listen("tcp", address)
	expect.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}, TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return listener.Addr().String(), string(authority.Certificate)
}

// Issuer is an OpenID Connect issuer on loopback. It signs with ES256, which the API server does not take by default.
type Issuer struct {
	URL, Address, CA string
	key              *ecdsa.PrivateKey
}

// StartIssuer calls itself by the name, or without one by its address.
func StartIssuer(t *testing.T, name string) *Issuer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	point, err := key.PublicKey.Bytes()
	expect.NoError(t, err)
	routes := http.NewServeMux()
	i := &Issuer{key: key}
	i.Address, i.CA = ServeTLS(t, "127.0.0.1:0", cmp.Or(name, "issuer"), routes)
	i.URL = "https://" + cmp.Or(name, i.Address) + "/realms/main"
	for path, document := range map[string]map[string]any{
		"/.well-known/openid-configuration": {"issuer": i.URL, "jwks_uri": i.URL + "/keys", "id_token_signing_alg_values_supported": []string{"ES256"}},
		"/keys":                             {"keys": []map[string]string{{"kty": "EC", "crv": "P-256", "use": "sig", "x": encode(point[1:33]), "y": encode(point[33:])}}},
	} {
		routes.HandleFunc("/realms/main"+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(document)
		})
	}
	return i
}

var encode = base64.RawURLEncoding.EncodeToString

// Token is valid for an hour and names this issuer, unless the claims say otherwise.
func (i *Issuer) Token(t *testing.T, claims map[string]any) string {
	t.Helper()
	all := map[string]any{"iss": i.URL, "sub": "1234", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	payload, err := json.Marshal(all)
	expect.NoError(t, err)
	signed := encode([]byte(`{"alg":"ES256"}`)) + "." + encode(payload)
	sum := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, i.key, sum[:])
	expect.NoError(t, err)
	return signed + "." + encode(slices.Concat(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))))
}

// WhoAmI returns the user and then the groups that an API server takes a token for. It uses no other credential of the configuration.
func WhoAmI(t *testing.T, config *rest.Config, token string) ([]string, error) {
	t.Helper()
	config = rest.AnonymousClientConfig(config)
	config.BearerToken = token
	client, err := authentication.NewForConfig(config)
	expect.NoError(t, err)
	review, err := client.SelfSubjectReviews().Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return append([]string{review.Status.UserInfo.Username}, review.Status.UserInfo.Groups...), nil
}
