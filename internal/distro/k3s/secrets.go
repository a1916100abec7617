package k3s

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/pki"
)

// Secrets keeps both tokens as bare passwords, without the K10 prefix.
func (Distribution) Secrets() distro.Secrets {
	return distro.Secrets{
		Names: map[string]string{
			"ca": "`server-ca`", "client_ca": "`client-ca`", "front_proxy_ca": "`request-header-ca`",
			"etcd_ca": "`etcd/server-ca`", "etcd_peer_ca": "`etcd/peer-ca`", "service_account_key": "`service.key`",
			"token": "server token in its short or long form", "agent_token": "agent token",
		},
		NewToken:   func() string { return pki.RandomText() + pki.RandomText() },
		ParseToken: parseToken,
		TokenWarning: func(_, _ string) (string, bool) {
			return "It encrypts the cluster's keys in the datastore. Unless `k3s token rotate` has set the new one, new servers will not join.", true
		},
		WhyNoRotation: "The server token encrypts the cluster's keys in its datastore, and each server reads the agent token from its own configuration, " +
			"so a node with a new token could not join. Remove token_rotation. Rotate on the nodes, as the guide \"Secrets\" describes, " +
			"and then give the new value as token or agent_token.",
		EndpointMoveSteps: []string{
			"Add it to tls-san in each server's configuration, and restart k3s there, one at a time.",
			"Put it in `server` in each node's configuration, and restart k3s there.",
		},
	}
}

var (
	longFormPrefix = regexp.MustCompile(`^K10([0-9a-f]{64})?::(server|node)?:`)
	printableASCII = regexp.MustCompile(`^[!-~]+$`)
)

// parseToken returns the password of a token in the long form.
func parseToken(text string) (string, error) {
	token := longFormPrefix.ReplaceAllString(text, "")
	looksLikeAnotherKind := strings.HasPrefix(token, "K10") || pki.IsBootstrapToken(token)
	if len(token) > 512 || !printableASCII.MatchString(token) || looksLikeAnotherKind {
		return "", errors.New("a password of up to 512 ASCII characters without spaces, or K10HASH::USER:PASSWORD as k3s writes it, and not a bootstrap token")
	}
	return token, nil
}

// pinnedToken is k3s's long form, with which a node checks the server's CA before it sends the password.
func pinnedToken(c distro.Cluster, user, password string) string {
	return fmt.Sprintf("K10%x::%s:%s", sha256.Sum256(pinnedCA(c)), user, password)
}

// pinnedCA is what k3s hashes: the root to which the rest of the file leads the CA, in any order, and
// the file itself where there is none.
func pinnedCA(c distro.Cluster) []byte {
	// The time is fixed so that the same spec renders the same text.
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: c.CAChain[0].NotBefore}
	for _, issuer := range c.CAChain[1:] {
		if len(issuer.AuthorityKeyId) == 0 || bytes.Equal(issuer.AuthorityKeyId, issuer.SubjectKeyId) {
			options.Roots.AddCert(issuer)
		} else {
			options.Intermediates.AddCert(issuer)
		}
		if issuer.NotBefore.After(options.CurrentTime) {
			options.CurrentTime = issuer.NotBefore
		}
	}
	paths, err := c.CAChain[0].Verify(options)
	if err != nil {
		return []byte(c.CA.Certificate)
	}
	return paths[0][len(paths[0])-1].Raw
}
