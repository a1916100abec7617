package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

const (
	dialTimeout = 15 * time.Second
	// loginTimeout leaves time to touch a hardware token.
	loginTimeout = time.Minute
)

type dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// attempt is one login, over as many connections as the server's MaxAuthTries makes necessary.
type attempt struct {
	target          *target
	keys            []ssh.Signer // Not yet refused.
	offered         int          // How many of keys the current connection has seen.
	lastKey         ssh.Signer   // Nil if a password came after it.
	tried           []string
	hostKeyVerified atomic.Bool // The server showed a valid host key.
}

func (c *Client) logIn(ctx context.Context, via dialer, t *target) (*ssh.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	keys, agentNote := t.login.signers(ctx)
	a := &attempt{target: t, keys: keys}
	for {
		client, err := a.handshake(ctx, via, c.knownHosts)
		if err == nil {
			if a.lastKey != nil {
				t.login.accepted.Store(fingerprint(a.lastKey))
			}
			return client, nil
		}
		if hostKeyProblem, ok := errors.AsType[*problem.Problem](err); ok {
			return nil, hostKeyProblem
		}
		if !a.hostKeyVerified.Load() || ctx.Err() != nil {
			return nil, problem.New("Cannot reach "+t.name+" over SSH", "Tried %s: %w\n\n%s", t, errors.Join(err, ctx.Err()), t.fix)
		}
		// After MaxAuthTries the server hangs up, and the rest is tried anew. "unable to authenticate" means that all were tried.
		if a.offered == 0 || strings.Contains(err.Error(), "unable to authenticate") {
			return nil, a.refusal(agentNote)
		}
		// The last key may have gone unread.
		a.keys = a.keys[max(a.offered-1, 1):]
	}
}

func (a *attempt) handshake(ctx context.Context, via dialer, known *knownHosts) (*ssh.Client, error) {
	a.offered = 0
	a.hostKeyVerified.Store(false)
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := via.DialContext(dialCtx, "tcp", a.target.address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	sshConn, channels, requests, err := ssh.NewClientConn(conn, a.target.address, &ssh.ClientConfig{
		User:              a.target.login.user,
		Auth:              a.methods(),
		HostKeyAlgorithms: known.algorithms(a.target.address),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			err := known.verify(a.target, key)
			a.hostKeyVerified.Store(err == nil)
			return err
		},
	})
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok && mismatch.What == "host key" {
		return nil, known.changed(a.target, "no key of a type on record")
	}
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(sshConn, channels, requests), nil
}

func (a *attempt) methods() []ssh.AuthMethod {
	var methods []ssh.AuthMethod
	if len(a.keys) > 0 {
		methods = append(methods, ssh.RetryableAuthMethod(ssh.PublicKeysCallback(a.nextKey), len(a.keys)))
	}
	if a.target.login.password != "" {
		methods = append(methods, ssh.PasswordCallback(a.password), ssh.KeyboardInteractive(a.answer))
	}
	return methods
}

// nextKey hands out one key at a time, so that we know how far a connection got.
func (a *attempt) nextKey() ([]ssh.Signer, error) {
	if a.offered == len(a.keys) {
		return nil, nil
	}
	a.lastKey = a.keys[a.offered]
	a.offered++
	source := "agent key"
	if a.lastKey == a.target.login.key {
		source = a.target.login.attribute + ".private_key"
	}
	a.note(source + " " + fingerprint(a.lastKey))
	return []ssh.Signer{a.lastKey}, nil
}

func (a *attempt) password() (string, error) {
	a.lastKey = nil
	a.note("password")
	return a.target.login.password, nil
}

func (a *attempt) answer(_, _ string, questions []string, echoed []bool) ([]string, error) {
	a.lastKey = nil
	a.note("keyboard-interactive")
	answers := make([]string, len(questions))
	for i := range answers {
		if !echoed[i] { // A prompt that shows its answer is not asking for a password.
			answers[i] = a.target.login.password
		}
	}
	return answers, nil
}

func (a *attempt) note(method string) {
	if !slices.Contains(a.tried, method) {
		a.tried = append(a.tried, method)
	}
}

func (a *attempt) refusal(agentNote string) error {
	tried := strings.Join(a.tried, ", ")
	if tried == "" {
		tried = "none, as nothing is configured that the server takes"
	}
	return problem.New("SSH login to "+a.target.name+" was refused",
		"%s\n\nCheck %[2]s.username, and set %[2]s.private_key to a key in that user's authorized_keys, load that key into an agent, or set %[2]s.password. The provider reads neither ~/.ssh/config nor the default key files.",
		strings.TrimSpace(fmt.Sprintf("Could not log in as %s. Methods tried: %s. %s", a.target, tried, agentNote)), a.target.login.attribute)
}

const maxKeyMiB = 1

type credentials struct {
	attribute string // "ssh" or "ssh.bastion"
	user      string
	key       ssh.Signer
	password  string
	useAgent  bool
	// accepted is the fingerprint of the key that worked last. Offering it early spares the other
	// hosts a row of failed logins, which sshd and fail2ban punish.
	accepted atomic.Value
}

func newCredentials(attribute, user, key, password string, useAgent *bool) (*credentials, error) {
	// A realm is a habit from the API's user names, and root@pam is no Unix account.
	user = strings.TrimSuffix(strings.TrimSpace(user), "@pam")
	c := &credentials{attribute: attribute, user: user, password: password, useAgent: useAgent == nil || *useAgent}
	if key = strings.TrimSpace(key); key == "" {
		return c, nil
	}
	var err error
	c.key, err = parsePrivateKey(key, attribute+".private_key")
	return c, err
}

func parsePrivateKey(text, attribute string) (ssh.Signer, error) {
	const summary = "The SSH private key cannot be used"
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, problem.New(summary, "Cannot read %s: %w.", attribute, err)
	}
	if !strings.Contains(text, "-----BEGIN") && !strings.Contains(text, "\n") && !isPublicKey(text) {
		if text, err = textfile.Read(text, maxKeyMiB); err != nil {
			return nil, problem.New(summary,
				"%s is neither a key nor the path of a readable file (%w). Give the key's text, from its BEGIN line to its END line, or its path.", attribute, err)
		}
	}
	// CI systems often hand a multi-line secret over with its line ends spelled out.
	text = textfile.TrimLines(strings.ReplaceAll(text, `\n`, "\n"))
	signer, err := ssh.ParsePrivateKey([]byte(text))
	_, locked := errors.AsType[*ssh.PassphraseMissingError](err)
	switch {
	case err == nil:
		return signer, nil
	case locked || strings.Contains(text, "BEGIN ENCRYPTED"):
		return nil, problem.New(summary,
			"%s is encrypted with a passphrase. Load it into an agent with ssh-add and remove %[1]s, or give a key without a passphrase.", attribute)
	case strings.Contains(text, "PuTTY-User-Key-File"):
		return nil, problem.New(summary, "%s is in PuTTY's format. Convert it with `puttygen KEY.ppk -O private-openssh -o KEY`.", attribute)
	case isPublicKey(text):
		return nil, problem.New(summary, "%s is a public key. Give the private one: the file without .pub.", attribute)
	}
	return nil, problem.New(summary,
		"%s is not a whole private key in OpenSSH or PEM format. Give all of it, with its line breaks. A key on a hardware token works only through an agent.", attribute)
}

func isPublicKey(text string) bool {
	_, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	return err == nil
}

// signers returns the keys in the order to offer them, and what to tell the user about the agent
// if they fail. The agent's keys work until ctx ends.
func (c *credentials) signers(ctx context.Context) (signers []ssh.Signer, agentNote string) {
	if c.key != nil {
		signers = append(signers, c.key)
	}
	socket := os.Getenv("SSH_AUTH_SOCK")
	if !c.useAgent {
		return signers, "The agent is turned off by ssh.agent."
	}
	if socket == "" {
		return signers, "There is no agent, as SSH_AUTH_SOCK is not set."
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return signers, "The agent does not answer: " + err.Error() + "."
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	held, err := agent.NewClient(conn).Signers()
	if err != nil || len(held) == 0 {
		return signers, "The agent offers no keys; add one with ssh-add."
	}
	if i := slices.IndexFunc(held, func(s ssh.Signer) bool { return c.accepted.Load() == fingerprint(s) }); i > 0 {
		held[0], held[i] = held[i], held[0]
	}
	return append(signers, held...), ""
}

func fingerprint(signer ssh.Signer) string { return ssh.FingerprintSHA256(signer.PublicKey()) }
