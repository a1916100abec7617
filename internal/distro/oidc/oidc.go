// Package oidc lets the API server accept the ID tokens of an OpenID Connect issuer, and writes the kubeconfig that fetches them.
package oidc

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"terraform-provider-pve/internal/base/certificate"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/pki"
)

// Prefix comes before each user and group, so that no issuer can name one of Kubernetes' own, such as system:masters.
const Prefix = "oidc:"

const (
	algorithmsFlag = "oidc-signing-algs"
	// algorithms are all that the API server knows. By itself it takes only the first.
	algorithms = "RS256,RS384,RS512,ES256,ES384,ES512,PS256,PS384,PS512"
)

// Issuer is what the user wrote. After Parse it has its defaults, and CACertificate is PEM.
type Issuer struct {
	URL, ClientID, UsernameClaim, GroupsClaim, CACertificate string
	// Scopes are what the kubeconfig asks for beside openid. Nil is those that the claims need.
	Scopes []string
}

// word has no braces, which a guest takes for a placeholder.
var word = regexp.MustCompile(`^[^\s\pC{}]{1,1000}$`)

// Parse goes on past every fault.
func Parse(given Issuer) (Issuer, error) {
	i := Issuer{
		URL: strings.TrimSpace(given.URL), ClientID: strings.TrimSpace(given.ClientID), Scopes: given.Scopes,
		UsernameClaim: cmp.Or(strings.TrimSpace(given.UsernameClaim), "sub"), GroupsClaim: strings.TrimSpace(given.GroupsClaim),
	}
	errs := []error{checkURL(i.URL)}
	require := func(attribute, text, fix string) {
		if !word.MatchString(text) {
			errs = append(errs, problem.At("oidc."+attribute, "The OIDC setting is missing or not valid", "%s It takes no space or brace.", fix))
		}
	}
	require("client_id", i.ClientID, "Give the id of the issuer's client for this cluster.")
	require("username_claim", i.UsernameClaim, `Name one claim, such as "email".`)
	if i.GroupsClaim != "" {
		require("groups_claim", i.GroupsClaim, `Name one claim, such as "groups".`)
	}
	for index, scope := range i.Scopes {
		require(fmt.Sprintf("scopes[%d]", index), scope, "Give one scope in each item.")
	}
	if i.Scopes == nil {
		i.Scopes = i.neededScopes()
	}
	if given.CACertificate != "" {
		var err error
		if i.CACertificate, err = certificate.ReadCA(given.CACertificate); err != nil {
			errs = append(errs, problem.At("oidc.ca_certificate", "The issuer's CA cannot be read", "Cannot use it: %w.", err))
		}
	}
	return i, errors.Join(errs...)
}

// checkURL changes nothing, since a token must name its issuer in the very same way, down to a final slash.
func checkURL(text string) error {
	const attribute, summary = "oidc.issuer_url", "The issuer's URL is missing or not valid"
	u, err := url.Parse(text)
	switch {
	case err != nil || !word.MatchString(text) || !strings.HasPrefix(text, "https://") || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#"):
		return problem.At(attribute, summary, `The API server takes only an https URL with no login, query or fragment. Give the "issuer" of the discovery document, such as "https://sso.example.com/realms/main".`)
	case strings.Contains(text, "/.well-known/"):
		issuer, _, _ := strings.Cut(text, "/.well-known/")
		return problem.At(attribute, summary, `This is the discovery document's URL. Give the "issuer" that it names, most likely %q.`, issuer)
	}
	return nil
}

// neededScopes asks for no more than that, since some issuers refuse a scope that they do not know.
func (i Issuer) neededScopes() (scopes []string) {
	switch i.UsernameClaim {
	case "email":
		scopes = append(scopes, "email")
	case "preferred_username", "name", "nickname", "upn":
		scopes = append(scopes, "profile")
	}
	if i.GroupsClaim == "groups" {
		scopes = append(scopes, "groups")
	}
	return scopes
}

// Flag is one of the API server's, without its dashes.
type Flag struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Flags are for an API server that finds the CA, if there is one, in caFile. own names the flags that the user gives it.
func (i Issuer) Flags(caFile string, own []string) []Flag {
	flags := []Flag{{"oidc-issuer-url", i.URL}, {"oidc-client-id", i.ClientID}, {"oidc-username-claim", i.UsernameClaim}, {"oidc-username-prefix", Prefix}}
	if i.GroupsClaim != "" {
		flags = append(flags, Flag{"oidc-groups-claim", i.GroupsClaim}, Flag{"oidc-groups-prefix", Prefix})
	}
	if i.CACertificate != "" {
		flags = append(flags, Flag{"oidc-ca-file", caFile})
	}
	if !slices.Contains(own, algorithmsFlag) {
		flags = append(flags, Flag{algorithmsFlag, algorithms})
	}
	return flags
}

// CheckOwnFlags refuses those of the user's flags, which attribute gives, that would undo Flags or stop the API server beside them.
func CheckOwnFlags(attribute string, own []string) error {
	var errs []error
	for _, name := range own {
		onlyNarrows := name == algorithmsFlag || name == "oidc-required-claim"
		if name == "authentication-config" || strings.HasPrefix(name, "oidc-") && !onlyNarrows {
			errs = append(errs, problem.At(attribute, "The API server's authentication is set twice", "Its flag %s conflicts with oidc. Remove one of the two.", name))
		}
	}
	return errors.Join(errs...)
}

// Kubeconfig signs in through the plugin kubelogin, as a public client. It holds no secret.
func (i Issuer) Kubeconfig(b pki.Bundle) (string, error) {
	arguments := []string{"oidc-login", "get-token", "--oidc-issuer-url=" + i.URL, "--oidc-client-id=" + i.ClientID}
	for _, scope := range i.Scopes {
		arguments = append(arguments, "--oidc-extra-scope="+scope)
	}
	if i.CACertificate != "" {
		arguments = append(arguments, "--certificate-authority-data="+base64.StdEncoding.EncodeToString([]byte(i.CACertificate)))
	}
	name := b.Cluster + "-oidc" // It can be merged with the admin's kubeconfig.
	text, err := clientcmd.Write(api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: b.Cluster, AuthInfo: name}},
		Clusters:       map[string]*api.Cluster{b.Cluster: {Server: "https://" + b.Endpoint, CertificateAuthorityData: []byte(b.CA.Certificate)}},
		AuthInfos: map[string]*api.AuthInfo{name: {Exec: &api.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: "kubectl", Args: arguments, InteractiveMode: api.IfAvailableExecInteractiveMode,
			InstallHint: "This needs kubectl and its plugin kubelogin: https://github.com/int128/kubelogin",
		}}},
	})
	return string(text), err
}
