package ssh

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/base/problem"
)

// sudoCommand passes through the user's login shell first. It is one single-quoted word without
// `!`, backslash or newline, which sh, zsh, fish and csh all read alike.
const sudoCommand = `/bin/sh -c 'for p in /usr/lib/openssh/sftp-server /usr/libexec/openssh/sftp-server /usr/lib/ssh/sftp-server /usr/libexec/sftp-server; ` +
	`do if test -x $p; then echo pve-sftp-server=$p >&2; LC_ALL=C PATH=$PATH:/usr/bin exec sudo -n $p; fi; done; echo sftp-server is not installed >&2'`

const (
	maxNoise     = 1 << 20
	maxNoiseKept = 4096
)

var serverPathLine = regexp.MustCompile(`pve-sftp-server=(\S+)\n`)

// startSFTP opens an SFTP session with root's rights.
func startSFTP(client *ssh.Client, t *target) (*sftp.Client, error) {
	stuck := time.AfterFunc(answerTimeout, func() { _ = client.Close() })
	defer stuck.Stop()
	channel, requests, err := client.OpenChannel("session", nil)
	if err != nil {
		return nil, sftpFailure(t, err, "", "")
	}
	go ssh.DiscardRequests(requests)
	stderr := make(chan string, 1)
	go func() {
		start, _ := io.ReadAll(io.LimitReader(channel.Stderr(), maxNoise))
		stderr <- string(start)
		_, _ = io.Copy(io.Discard, channel.Stderr())
	}()

	request, argument := "exec", sudoCommand
	if t.login.user == "root" {
		request, argument = "subsystem", "sftp"
	}
	granted, err := channel.SendRequest(request, true, ssh.Marshal(struct{ Argument string }{argument}))
	if err != nil || !granted {
		return nil, sftpFailure(t, errors.New("the server refused the "+request+" request"), "", "")
	}
	stdout := &noiseFilter{reader: bufio.NewReader(channel)}
	files, err := sftp.NewClientPipe(stdout, channel)
	if err != nil {
		_ = channel.Close()
		_ = stdout.skip() // The session may have ended before anything was read.
		return nil, sftpFailure(t, err, string(stdout.noise), <-stderr)
	}
	return files, nil
}

func sftpFailure(t *target, err error, stdout, stderr string) error {
	match := serverPathLine.FindStringSubmatchIndex(stderr)
	if match == nil {
		said := cmp.Or(strings.TrimSpace(stdout+stderr), err.Error())
		return problem.New("SFTP does not start on "+t.name,
			"Logged in as %s, but got: %.500q\n\nThe host needs the package openssh-sftp-server and `Subsystem sftp` in sshd_config. The user needs a login shell whose start-up files neither read input nor start another shell.", t, said)
	}
	path, said := stderr[match[2]:match[3]], strings.TrimSpace(stderr[match[1]:])
	fix := "Add this line there with `visudo -f /etc/sudoers.d/terraform-pve`"
	if strings.Contains(said, "not found") {
		fix = "Run `apt install sudo` there, and add this line with `visudo -f /etc/sudoers.d/terraform-pve`"
	}
	return problem.New("sudo on "+t.name+" refuses "+t.login.user,
		"Logged in as %s, but `sudo -n %s` said: %.500q\n\n%s, or set ssh.username to root. The line lets the user write any file as root.\n\n  %s",
		t, path, said, fix, sudoersRule(t.login.user, path, said))
}

// noiseFilter drops what a login script prints before the SFTP server's first packet.
type noiseFilter struct {
	reader  *bufio.Reader
	started bool
	noise   []byte
}

func (f *noiseFilter) Read(p []byte) (int, error) {
	if err := f.skip(); err != nil {
		return 0, err
	}
	return f.reader.Read(p)
}

func (f *noiseFilter) skip() error {
	for skipped := 0; !f.started; skipped++ {
		// The packet has a small 32-bit length, the type SSH_FXP_VERSION and the version 3.
		head, _ := f.reader.Peek(9)
		if len(head) == 9 && head[0] == 0 && head[1] == 0 && bytes.Equal(head[4:], []byte{2, 0, 0, 0, 3}) {
			f.started = true
			break
		}
		next, err := f.reader.ReadByte()
		if err != nil {
			return err
		}
		if skipped == maxNoise {
			return errors.New("the login script does not stop printing")
		}
		if len(f.noise) < maxNoiseKept {
			f.noise = append(f.noise, next)
		}
	}
	return nil
}
