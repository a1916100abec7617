package ssh

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	"golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/base/problem"
)

const (
	maxCommands = 4
	maxOutput   = 16 << 20
)

// ExitError is a command that ran and failed. It has no standard output, which may hold a secret.
type ExitError struct {
	Host, Command string
	Status        int
	Stderr        string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("`%s` on %s ended with status %d: %q", e.Command, e.Host, e.Status, e.Stderr)
}

// Run runs a program of /usr/bin as root and returns its standard output, which begins with whatever
// the login scripts print. The command must be safe to repeat. Its arguments are logged and anyone
// on the host can see them, so they must hold no secret.
func (c *Client) Run(ctx context.Context, host, program string, args ...string) ([]byte, error) {
	words := []string{quote(program)}
	for _, arg := range args {
		if strings.ContainsFunc(arg, unicode.IsControl) {
			return nil, fmt.Errorf("an argument of %s holds a control character, which not every login shell can pass on", program)
		}
		words = append(words, quote(arg))
	}
	line := strings.Join(words, " ")
	if c.login.user != "root" {
		line = "sudo -n " + line
	}
	tflog.Debug(ctx, "Running a command over SSH", map[string]any{"host": host, "command": line})
	var output []byte
	err := c.do(ctx, route{host: host, commands: true}, func(conn *connection) (err error) {
		output, err = conn.run(ctx, line)
		return err
	})
	if exit, ok := errors.AsType[*ExitError](err); ok && c.login.user != "root" && sudoRefused.MatchString(exit.Stderr) {
		return nil, sudoRefusal(exit, c.login.user, program)
	}
	if err != nil {
		return nil, err
	}
	return output, nil
}

func (c *connection) run(ctx context.Context, line string) ([]byte, error) {
	select {
	case c.commands <- struct{}{}:
		defer func() { <-c.commands }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	session, err := c.client.NewSession()
	if err != nil {
		return nil, fmt.Errorf("opening a session as %s: %w", c.target, err)
	}
	hangUp := func() { _ = session.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, func() {
		_ = session.Signal(ssh.SIGTERM)
		hangUp()
	})()
	stdout, stderr := &boundedBuffer{limit: maxOutput, full: hangUp}, &boundedBuffer{limit: maxNoiseKept, full: func() {}}
	session.Stdout, session.Stderr = stdout, stderr
	err = session.Run(line)
	if stdout.overflowed {
		return nil, fmt.Errorf("`%s` on %s printed more than %d MiB", line, c.target.name, maxOutput>>20)
	}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return nil, &ExitError{Host: c.target.name, Command: line, Status: exit.ExitStatus(), Stderr: strings.TrimSpace(string(stderr.data))}
	}
	if err != nil {
		return nil, fmt.Errorf("running `%s` on %s: %w", line, c.target.name, err)
	}
	return stdout.data, nil
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z0-9_./-]+$`)
	// Within single quotes fish reads a backslash and csh a `!`, so those stand outside, as a quote does.
	outsideQuotes = strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`)
	// sudo also prints mere warnings, such as that it cannot resolve the host's name.
	sudoRefused = regexp.MustCompile(`sudo: (a password is required|.*tty)|sudo: (?i:command )?not found|(not found|Unknown command): sudo|not allowed to (execute|run sudo)|not in the sudoers`)
)

// quote makes one word that sh, zsh, fish and csh all read alike.
func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + outsideQuotes.Replace(word) + "'"
}

func sudoRefusal(exit *ExitError, user, program string) error {
	return problem.New("sudo on "+exit.Host+" refuses "+user,
		"`%s` said: %.500q\n\nSet ssh.username to root, or install sudo there and add this line with `visudo -f /etc/sudoers.d/terraform-pve`. "+
			"Give it only to a user whom you trust as root.\n\n  %s", exit.Command, exit.Stderr, sudoersRule(user, "/usr/bin/"+program, exit.Stderr))
}

// sudoersRule lets a user run a program, given what sudo said when it refused.
func sudoersRule(user, program, refusal string) string {
	rule := user + " ALL=(root) NOPASSWD: " + program
	if strings.Contains(refusal, "tty") {
		rule += "\n  Defaults:" + user + " !requiretty"
	}
	return rule
}

// boundedBuffer keeps the first bytes written to it.
type boundedBuffer struct {
	data       []byte
	limit      int
	full       func()
	overflowed bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	room := b.limit - len(b.data)
	b.data = append(b.data, p[:min(len(p), room)]...)
	if len(p) > room && !b.overflowed {
		b.overflowed = true
		b.full()
	}
	return len(p), nil
}
