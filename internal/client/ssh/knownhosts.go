package ssh

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

const (
	defaultKnownHosts = "~/.ssh/known_hosts"
	maxKnownHostsMiB  = 16
)

// validHosts is the first field in the forms that the knownhosts package takes.
var validHosts = regexp.MustCompile(`^(\|1\|[\w+/]{27}=\|[\w+/]{27}=|(!?([^\[\]|!,][^\[\],]*|\[[^\[\],]+\]:[^\[\],:]+)(,|$))+)$`)

type knownHosts struct {
	source      string
	check       ssh.HostKeyCallback
	authorities map[int]bool // The numbers of the @cert-authority lines.
}

func loadKnownHosts(value string) (*knownHosts, error) {
	const summary = "The SSH known hosts cannot be used"
	k := &knownHosts{source: "ssh.known_hosts", authorities: map[int]bool{}}
	value, err := textfile.Decode(value)
	if err != nil {
		return nil, problem.New(summary, "Cannot read ssh.known_hosts: %w.", err)
	}
	value = strings.TrimSpace(value)
	text, isText := value, strings.Contains(value, "\n") || strings.Contains(value, "AAAA") && strings.ContainsAny(value, " \t")
	if !isText {
		path := cmp.Or(value, defaultKnownHosts)
		k.source = path + " (ssh.known_hosts)"
		if text, err = textfile.Read(path, maxKnownHostsMiB); err != nil && (value != "" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, problem.New(summary, "Cannot read %s: %w. Give the path of a known_hosts file, or its text.", k.source, err)
		}
	}
	lines, entries := strings.Split(textfile.TrimLines(text), "\n"), 0
	for i, line := range lines {
		// OpenSSH passes over a line that it cannot read, where the library would give up.
		marker, hosts, key, _, _, err := ssh.ParseKnownHosts([]byte(withoutComment(line)))
		names := strings.Join(hosts, ",")
		if lines[i] = ""; err != nil || !validHosts.MatchString(names) || !slices.Contains([]string{"", "revoked", "cert-authority"}, marker) {
			continue
		}
		if lines[i] = names + " " + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))); marker != "" {
			lines[i] = "@" + marker + " " + lines[i]
		}
		k.authorities[i+1] = marker == "cert-authority"
		entries++
	}
	if isText && entries == 0 {
		return nil, problem.New(summary, "ssh.known_hosts has no line of the form `ADDRESS ssh-ed25519 AAAA…`. Give what ssh-keyscan prints for the hosts.")
	}
	if k.check, err = newChecker(strings.Join(lines, "\n")); err != nil {
		return nil, problem.New(summary, "Cannot load %s: %w.", k.source, err)
	}
	return k, nil
}

// withoutComment cuts a line after its key, since the parser allows only a short comment.
func withoutComment(line string) string {
	fields, wanted := strings.Fields(line), 3
	if strings.HasPrefix(line, "@") {
		wanted++
	}
	return strings.Join(fields[:min(wanted, len(fields))], " ")
}

// newChecker goes through a file because the library reads nothing else.
func newChecker(text string) (ssh.HostKeyCallback, error) {
	file, err := os.CreateTemp("", "pve-known-hosts-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return knownhosts.New(file.Name())
}

// recorded returns the keys on record for an address, which the library tells only on a mismatch.
func (k *knownHosts) recorded(address string) []knownhosts.KnownKey {
	nobody, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](k.check(address, &net.TCPAddr{}, nobody)); ok {
		return mismatch.Want
	}
	return nil
}

// algorithms makes a server with several host keys show one that is on record. For a host that is
// not, it asks for Ed25519 first, so that the error shows the fingerprint that ssh would.
func (k *knownHosts) algorithms(address string) []string {
	var algorithms []string
	for _, known := range k.recorded(address) {
		switch {
		case k.authorities[known.Line]:
			algorithms = append(algorithms, ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
				ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01)
		case known.Key.Type() == ssh.KeyAlgoRSA:
			algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		default:
			algorithms = append(algorithms, known.Key.Type())
		}
	}
	if len(algorithms) == 0 {
		return append([]string{ssh.KeyAlgoED25519}, ssh.SupportedAlgorithms().HostKeys...)
	}
	return algorithms
}

func (k *knownHosts) verify(t *target, key ssh.PublicKey) error {
	err := k.check(t.address, &net.TCPAddr{}, key)
	if err == nil {
		return nil
	}
	shown := key.Type() + " " + ssh.FingerprintSHA256(key)
	if _, revoked := errors.AsType[*knownhosts.RevokedError](err); revoked {
		return problem.New("The SSH host key of "+t.name+" is revoked",
			"Did not log in as %s: %s marks its key %s as revoked. Give the host a new key, and record that.", t, k.source, shown)
	}
	if len(k.recorded(t.address)) > 0 {
		return k.changed(t, shown)
	}
	return problem.New("The SSH host key of "+t.name+" is not known",
		"Did not log in as %s: %s has no entry for that address. The server shows %s. If `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` on its console agrees, add this line:\n\n  %s",
		t, k.source, shown, knownhosts.Line([]string{t.address}, key))
}

func (k *knownHosts) changed(t *target, shown string) error {
	return problem.New("The SSH host key of "+t.name+" has changed",
		"Did not log in as %s: the server shows %s, which does not match %s. Someone may be intercepting the connection. If the host was reinstalled, remove the old entry (`ssh-keygen -R '%s' -f FILE`) and run again to see the new one.",
		t, shown, k.source, knownhosts.Normalize(t.address))
}
