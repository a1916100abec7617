package ssh

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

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
