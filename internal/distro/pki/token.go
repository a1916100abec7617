package pki

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"strings"
)

// TokenID is the public half of kubeadm's bootstrap token.
func (b Bundle) TokenID() string {
	id, _, _ := strings.Cut(b.Token, ".")
	return id
}

// RotatedToken returns the bootstrap token that follows this one. It keeps the id, so its Secret
// overwrites the old token's and thereby revokes it. It is derived, so that plan and apply agree on
// it, from the CA's key, which no worker holds.
func (b Bundle) RotatedToken(rotation string) string {
	mac := hmac.New(sha256.New, []byte(b.CA.Key))
	mac.Write([]byte("bootstrap token\x00" + b.Token + "\x00" + rotation))
	return b.TokenID() + "." + strings.ToLower(base32.StdEncoding.EncodeToString(mac.Sum(nil)))[:16]
}

// JoinManifest is the Secret that makes kubeadm's bootstrap token valid, with no expiry. k3s has none.
func (b Bundle) JoinManifest() string {
	if b.Distribution != Kubeadm {
		return ""
	}
	id, secret, _ := strings.Cut(b.Token, ".")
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
