package kubeadm

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/pki"
)

func (Distribution) Secrets() distro.Secrets {
	return distro.Secrets{
		Names: map[string]string{
			"ca": "`ca`", "front_proxy_ca": "`front-proxy-ca`", "etcd_ca": "`etcd/ca`", "service_account_key": "`sa.key`", "token": "bootstrap token",
		},
		NewToken:     func() string { return pki.RandomText()[:6] + "." + pki.RandomText()[:16] },
		ParseToken:   parseToken,
		TokenWarning: tokenWarning,
		RotateToken:  rotateToken,
		JoinManifest: joinManifest,
		EndpointMoveSteps: []string{
			"Add it to apiServer.certSANs in the ConfigMap kubeadm-config, and on each control plane make apiserver.crt anew and restart the API server.",
			"Put it in the ConfigMaps kubeadm-config, kube-proxy and cluster-info, and in each node's /etc/kubernetes/*.conf; restart the kubelets and kube-proxy.",
		},
	}
}

func parseToken(text string) (string, error) {
	if !pki.IsBootstrapToken(text) {
		return "", errors.New("6 lower-case letters or digits, a dot and 16 more, as `kubeadm token generate` prints")
	}
	return text, nil
}

// tokenID is the public half of a bootstrap token.
func tokenID(token string) string {
	id, _, _ := strings.Cut(token, ".")
	return id
}

func tokenWarning(held, given string) (warning string, locksOut bool) {
	if tokenID(given) == tokenID(held) {
		return "", false
	}
	return "The new token has another id, so the old one stays valid until you run `kubeadm token delete " + tokenID(held) + "`.", false
}

// rotateToken returns the bootstrap token that follows this one. It keeps the id, so its Secret
// overwrites the old token's and thereby revokes it. It is derived, so that plan and apply agree on
// it, from the CA's key, which no worker holds.
func rotateToken(b pki.Bundle, rotation string) string {
	mac := hmac.New(sha256.New, []byte(b.CA.Key))
	mac.Write([]byte("bootstrap token\x00" + b.Token + "\x00" + rotation))
	return tokenID(b.Token) + "." + strings.ToLower(base32.StdEncoding.EncodeToString(mac.Sum(nil)))[:16]
}

// joinManifest is the Secret that makes a bootstrap token valid, with no expiry.
func joinManifest(token string) string {
	id, secret, _ := strings.Cut(token, ".")
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	return fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata:
  name: bootstrap-token-%s
  namespace: kube-system
type: bootstrap.kubernetes.io/token
data:
  token-id: %q
  token-secret: %q
  usage-bootstrap-authentication: %[4]q
  usage-bootstrap-signing: %[4]q
  auth-extra-groups: %[5]q
`, id, encode(id), encode(secret), encode("true"), encode("system:bootstrappers:kubeadm:default-node-token"))
}
