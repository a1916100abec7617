package proxmox

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

const mayHaveHappened = " The change may have been made all the same; the next plan shows whether it was."

var missingPrivilege = regexp.MustCompile(`Permission check failed \((/[^,]*), ([^)]+)\)`)

// explain gives the failures that users can mend a message that says how. The problems name no
// attribute, because they surface in resources and the attribute is the provider's.
func (cfg Config) explain(f *failure) error {
	var (
		untrusted *untrustedError
		foreign   *foreignReply
		refusal   *APIError
		local     *localError
	)
	switch {
	case refusedByFallback(f.cause):
		return explainFallback(f)
	case errors.As(f.cause, &untrusted):
		return explainCertificate(f.endpoint, untrusted)
	case errors.As(f.cause, &foreign) && foreign.refusal == nil:
		return problem.New(f.endpoint.String()+" is not the Proxmox API",
			"Asked for %s, %w. That is usually a reverse proxy or its login page. Set endpoint to a Proxmox host "+
				"on port 8006, or give it the proxy's path and put the proxy's credentials in headers.", f.request, foreign)
	case isGatewayStatus(f.status()):
		return problem.New("The proxy at "+f.endpoint.String()+" cannot reach Proxmox",
			"%w. Check the proxy and the host behind it, or add fallback_endpoints.%s", f.cause, f.outcomeNote())
	case errors.As(f.cause, &refusal):
		return cfg.explainRefusal(f, refusal)
	case errors.Is(f.cause, errSecondFactor):
		return problem.New("The Proxmox account "+cfg.Username+" needs a second factor",
			"A one-time code cannot renew a login in the middle of a run. Create an API token with "+
				"`pveum user token add %s terraform --privsep 0` and set api_token.", cfg.Username)
	case errors.As(f.cause, &local), errors.Is(f.cause, errReplyTooLarge):
		return fmt.Errorf("%s: %w", f.request, f.cause)
	default:
		return explainNetwork(f)
	}
}

func (f *failure) outcomeNote() string {
	if f.repeatable() {
		return ""
	}
	return mayHaveHappened
}

func explainNetwork(f *failure) error {
	if f.sent {
		return problem.New("Proxmox at "+f.endpoint.String()+" did not reply",
			"%s: %w. Check the host and the network, then run again.%s", f.request, f.cause, f.outcomeNote())
	}
	var (
		lookup *net.DNSError
		dial   *net.OpError
	)
	fix := "Check endpoint, and that the host is up. Other hosts of the cluster can stand in for it as fallback_endpoints."
	switch {
	case errors.As(f.cause, &dial) && dial.Op == "proxyconnect":
		fix = "The proxy named in HTTPS_PROXY is at fault. Correct that variable, or add " + f.endpoint.hostname() + " to NO_PROXY."
	case errors.As(f.cause, &lookup):
		fix = "Check the host name in endpoint, or use its address."
	case f.endpoint.port() != defaultPort:
		fix = fmt.Sprintf("Proxmox listens on port %s. Unless a reverse proxy stands before it, use %q.", defaultPort, f.endpoint.onDefaultPort())
	}
	return problem.New("Cannot connect to Proxmox at "+f.endpoint.String(), "%w. %s", f.cause, fix)
}

func explainCertificate(endpoint Endpoint, e *untrustedError) error {
	return problem.New("The certificate of "+endpoint.String()+" is not trusted",
		"%w. Its SHA-256 fingerprint is\n\n  %s\n\nIf `pvenode cert info` on the host shows the same, put it in tls_fingerprint. "+
			"Or set ca_certificate to the cluster's /etc/pve/pve-root-ca.pem and use a name or address that the certificate lists.",
		e, e.fingerprint)
}

func (cfg Config) explainRefusal(f *failure, e *APIError) error {
	host := cmp.Or(f.request.host(), f.endpoint.hostname())
	switch {
	case containsAny(e.Message, noQuorum):
		return explainQuorum(e)
	case e.Status == http.StatusUnauthorized:
		return cfg.explainLogin(e)
	case e.Status == http.StatusForbidden && strings.Contains(e.Message, "Permission check failed"):
		return cfg.explainPermission(e)
	case e.hostDown():
		return problem.New("The Proxmox host "+host+" is unreachable",
			"%w. The endpoint answered, but could not pass the request on. Check that %s is up and that "+
				"pveproxy and pvedaemon run there, then run again.", e, host)
	case e.Status > statusHostUnreachable && strings.Contains(e.Message, "certificate"):
		return problem.New("Proxmox does not trust its host "+host,
			"%w. The certificate is refused between two hosts, so no TLS setting of the provider helps. "+
				"Run `pvecm updatecerts --force` and `systemctl restart pveproxy` on %s.", e, host)
	case e.Status > statusHostUnreachable:
		return problem.New("The Proxmox host "+host+" did not reply in time",
			"%w. Proxmox waits 30 s for a host. Check the load and the storage of %s, then run again.%s", e, host, f.outcomeNote())
	default:
		return e
	}
}

var noQuorum = []string{"no quorum", "cluster not ready"}

func explainQuorum(cause error) error {
	return problem.New("The Proxmox cluster has lost quorum",
		"Proxmox changes nothing until more than half of its hosts see each other. Find the missing ones "+
			"with `pvecm status`, bring them back, and run again.\n\n%w", cause)
}

func (cfg Config) explainLogin(e *APIError) error {
	if cfg.Token == "" {
		return problem.New("Proxmox refused the login of "+cfg.Username,
			"%w. Check %s, the realm after the @, and that the user is enabled. The secret of an API token "+
				"is not a password: it belongs in api_token.", e, cmp.Or(cfg.CredentialSource, "username and password"))
	}
	id := tokenID(cfg.Token)
	user, _, _ := strings.Cut(id, "!")
	return problem.New("Proxmox refused the API token "+id,
		"%w. Its secret is wrong, it has expired or been deleted, or its user is disabled. Look with "+
			"`pveum user token list %s`, and correct %s.", e, user, cmp.Or(cfg.CredentialSource, "api_token"))
}

func (cfg Config) explainPermission(e *APIError) error {
	who, grantee, note := cfg.Username, "--users '"+cfg.Username+"'", ""
	if cfg.Token != "" {
		who = tokenID(cfg.Token)
		grantee = "--tokens '" + who + "'"
		note = "\n\nA token never has more privileges than its user, who needs the role too."
	}
	match := missingPrivilege.FindStringSubmatch(e.Message)
	if match == nil {
		return problem.New(who+" lacks a Proxmox privilege",
			"%w. Proxmox does not say which. Its API viewer lists what this call needs, and `pveum acl list` what is granted.%s", e, note)
	}
	path, privilege := match[1], strings.ReplaceAll(match[2], "|", " or ")
	return problem.New(who+" lacks "+privilege+" on "+path,
		"%w. Grant a role that holds %s:\n\n  pveum acl modify %s %s --roles ROLE%s", e, privilege, path, grantee, note)
}
