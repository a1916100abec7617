package proxmox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
)

// The endpoint answers so for another host that it could not connect to. Higher statuses mean
// that it connected and then lost the reply.
const statusHostUnreachable = 595

// APIError is a request that Proxmox refused.
type APIError struct {
	Status  int
	Message string
	// Params holds what is wrong with each parameter, by name.
	Params       map[string]string
	Method, Path string
}

func (e *APIError) Error() string {
	return fmt.Sprintf("%s %s: %s (HTTP %d)", e.Method, e.Path, e.text(), e.Status)
}

func (e *APIError) text() string {
	params := lists.Map(slices.Sorted(maps.Keys(e.Params)), func(name string) string { return name + ": " + e.Params[name] })
	return strings.TrimSpace(e.Message + " " + strings.Join(params, "; "))
}

// TaskError is a task that ended in failure.
type TaskError struct {
	UPID, ExitStatus string
	LogTail          []string
}

func (e *TaskError) Error() string {
	text := fmt.Sprintf("%s failed: %s", describeTask(e.UPID), e.ExitStatus)
	if len(e.LogTail) > 0 {
		text += "\n\nThe log of " + e.UPID + " ends:\n  " + strings.Join(e.LogTail, "\n  ")
	}
	return text
}

type unknownOutcome struct{ error }

func (e unknownOutcome) Unwrap() error { return e.error }

// Says reports whether Proxmox's own words in a refusal, or in a failed task's exit status or
// log, hold any of the substrings.
func Says(err error, substrings ...string) bool {
	var task *TaskError
	if errors.As(err, &task) && containsAny(strings.Join(task.LogTail, "\n"), substrings) {
		return true
	}
	return failedWith(err, substrings...)
}

// failedWith is like Says, but leaves out the log, where a task also notes what it got past.
func failedWith(err error, substrings ...string) bool {
	var (
		refusal *APIError
		task    *TaskError
	)
	return errors.As(err, &refusal) && containsAny(refusal.text(), substrings) ||
		errors.As(err, &task) && containsAny(task.ExitStatus, substrings)
}

func containsAny(text string, substrings []string) bool {
	return slices.ContainsFunc(substrings, func(s string) bool { return strings.Contains(text, s) })
}

func hasStatus(err error, status int) bool {
	var refusal *APIError
	return errors.As(err, &refusal) && refusal.Status == status
}

// IsForbidden reports a 403, which a caller confined to a pool also gets for a deleted VM.
func IsForbidden(err error) bool { return hasStatus(err, http.StatusForbidden) }

// IsHostDown reports that the endpoint could not pass the request on to the host that it names.
func IsHostDown(err error) bool {
	var refusal *APIError
	return errors.As(err, &refusal) && refusal.hostDown()
}

func (e *APIError) hostDown() bool {
	return e.Status == statusHostUnreachable || e.Status == http.StatusInternalServerError &&
		containsAny(e.Message, []string{"hostname lookup '", "address lookup for '"})
}

// IsLockContention reports a request or task that gave up waiting for someone else's lock.
func IsLockContention(err error) bool {
	return failedWith(err, "got lock request timeout", "VM is locked (", "Failed to obtain guest migration lock") ||
		failedWith(err, "can't lock file") && failedWith(err, "got timeout") && !startedUnlisted(err)
}

// startedUnlisted reports a refusal that came after the task had started: Proxmox could not add it to its list.
func startedUnlisted(err error) bool { return refusedWith(err, "/var/log/pve/tasks/.active.lock") }

// refusedWith is like failedWith, but leaves out tasks, which may have done part of their work.
func refusedWith(err error, substrings ...string) bool {
	refusal, ok := errors.AsType[*APIError](err)
	return ok && containsAny(refusal.text(), substrings)
}

// IsStorageBusy reports that the lock that could not be had was a storage's.
func IsStorageBusy(err error) bool {
	return IsLockContention(err) && failedWith(err, "cfs-lock 'storage-", "/pve-storage-")
}

// IsStaleDigest reports that a configuration changed after its digest was read.
func IsStaleDigest(err error) bool {
	return failedWith(err, "detected modified configuration", "checksum mismatch (file change by other user")
}

// IsOutcomeUnknown reports a write that may have happened: its reply was lost, or its task
// could not be followed to the end.
func IsOutcomeUnknown(err error) bool { return errors.As(err, &unknownOutcome{}) }

// IsUnauthorized reports credentials that are unknown, wrong, expired or disabled.
func IsUnauthorized(err error) bool { return hasStatus(err, http.StatusUnauthorized) }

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
