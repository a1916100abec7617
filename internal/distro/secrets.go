package distro

import (
	"cmp"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/distro/pki"
)

// Secrets declares which parts of a pki.Bundle a distribution has, and how its tokens work.
type Secrets struct {
	// Names has a key for each attribute of pve_k8s_secrets that the distribution uses: its CAs, service_account_key,
	// token and perhaps agent_token. The value is what the distribution calls it. With a client_ca, that CA signs the kubeconfig.
	Names map[string]string

	NewToken func() string
	// ParseToken returns a given token in one spelling. Its error completes "it must be".
	ParseToken func(text string) (string, error)
	// TokenWarning says what giving another token does to a running cluster, and whether new nodes are then locked out. It may say nothing.
	TokenWarning func(held, given string) (warning string, locksOut bool)
	// RotateToken returns the token that follows the bundle's. Where it is nil, WhyNoRotation gives the cause and the way out.
	RotateToken   func(b pki.Bundle, rotation string) string
	WhyNoRotation string
	// JoinManifest makes a token valid in the cluster. It is nil where a token needs no manifest.
	JoinManifest func(token string) string

	// EndpointMoveSteps are what the user does on the nodes to move the API server to a new address.
	EndpointMoveSteps []string
}

// Has reports whether the distribution uses the secret with that attribute name.
func (s Secrets) Has(attribute string) bool { return s.Names[attribute] != "" }

// Complete reports whether the bundle has every CA and token of the distribution.
func (s Secrets) Complete(b pki.Bundle) bool {
	for _, a := range b.AllAuthorities() {
		if s.Has(a.Attribute) && (a.Pair.Certificate == "" || a.Pair.Key == "") {
			return false
		}
	}
	return b.Token != "" && (b.AgentToken != "" || !s.Has("agent_token"))
}

// Fill makes whichever secrets the bundle lacks, and keeps the others.
func (s Secrets) Fill(b pki.Bundle, now time.Time) (_ pki.Bundle, err error) {
	for _, a := range b.AllAuthorities() {
		if s.Has(a.Attribute) && *a.Pair == (pki.KeyPair{}) {
			if *a.Pair, err = pki.NewCA(a.Attribute, now); err != nil {
				return pki.Bundle{}, err
			}
		}
	}
	if b.ServiceAccountKey == "" {
		if b.ServiceAccountKey, err = pki.NewServiceAccountKey(); err != nil {
			return pki.Bundle{}, err
		}
	}
	b.Token = cmp.Or(b.Token, s.NewToken())
	if s.Has("agent_token") {
		b.AgentToken = cmp.Or(b.AgentToken, s.NewToken())
	}
	return b, nil
}

// ReadToken checks a token that the user gave as attribute, and returns it in one spelling.
func ReadToken(installer Installer, attribute, text string) (string, error) {
	token, err := installer.Secrets().ParseToken(strings.TrimSpace(textfile.ToUTF8(text)))
	if err != nil {
		return "", problem.At(attribute, attribute+" cannot be used", "For %s it must be %w. Correct it, or leave it out to have one made.", installer.Facts().Title, err)
	}
	return token, nil
}
