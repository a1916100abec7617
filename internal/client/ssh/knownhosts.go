package ssh

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	knownhostsdb "github.com/skeema/knownhosts"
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
	source string
	// check alone decides whom to trust, since db would also apply a wildcard to other ports than its own.
	check ssh.HostKeyCallback
	db    *knownhostsdb.HostKeyDB
}

func loadKnownHosts(value string) (*knownHosts, error) {
	const summary = "The SSH known hosts cannot be used"
	k := &knownHosts{source: "ssh.known_hosts"}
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
		entries++
	}
	if isText && entries == 0 {
		return nil, problem.New(summary, "ssh.known_hosts has no line of the form `ADDRESS ssh-ed25519 AAAA…`. Give what ssh-keyscan prints for the hosts.")
	}
	if err := k.load(strings.Join(lines, "\n")); err != nil {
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

// load goes through a file because the libraries read nothing else.
func (k *knownHosts) load(text string) error {
	file, err := os.CreateTemp("", "pve-known-hosts-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if k.check, err = knownhosts.New(file.Name()); err == nil {
		k.db, err = knownhostsdb.NewDB(file.Name())
	}
	return err
}

func (k *knownHosts) hasEntry(address string) bool {
	return len(knownhostsdb.HostKeyCallback(k.check).HostKeys(address)) > 0
}

// algorithms makes a server with several host keys show one that is on record. For a host that is
// not, it asks for Ed25519 first, so that the error shows the fingerprint that ssh would.
func (k *knownHosts) algorithms(address string) []string {
	if !k.hasEntry(address) {
		return append([]string{ssh.KeyAlgoED25519}, ssh.SupportedAlgorithms().HostKeys...)
	}
	algorithms := k.db.HostKeyAlgorithms(address)
	// The library expects a certificate of its authority's own key type, and offers SHA-1.
	if first := slices.IndexFunc(algorithms, isCertificate); first >= 0 {
		certificates := slices.DeleteFunc(ssh.SupportedAlgorithms().HostKeys, func(a string) bool { return !isCertificate(a) })
		algorithms = slices.Insert(slices.DeleteFunc(algorithms, isCertificate), first, certificates...)
	}
	return slices.DeleteFunc(algorithms, func(a string) bool { return a == ssh.KeyAlgoRSA })
}

func isCertificate(algorithm string) bool { return strings.Contains(algorithm, "-cert-") }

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
	if k.hasEntry(t.address) {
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
