package ssh

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/base/problem"
)

// Check proves that the named files can be written in dir, or that dir can be made. It makes and removes
// a directory, since nothing less shows that an NFS server squashes root.
func (c *Client) Check(ctx context.Context, host, dir string, names ...string) error {
	if err := checkPaths(dir, names); err != nil {
		return err
	}
	probe := scratchName(names)
	return c.do(ctx, route{host: host}, func(conn *connection) error {
		existing := path.Clean(dir)
		for ; existing != "/"; existing = path.Dir(existing) {
			if _, err := conn.files.Stat(existing); !errors.Is(err, fs.ErrNotExist) {
				break
			}
		}
		err := conn.files.MkdirAll(path.Join(existing, probe))
		if err == nil {
			err = conn.files.RemoveAll(path.Join(existing, probe))
		}
		return conn.explain("write to", dir, err)
	})
}

// WriteFiles makes dir if need be and puts files there, by name, with mode 0600. None appears
// before all are written and read back, and each appears whole.
func (c *Client) WriteFiles(ctx context.Context, host, dir string, files map[string][]byte) error {
	names := slices.Sorted(maps.Keys(files))
	if err := checkPaths(dir, names); err != nil {
		return err
	}
	staging := path.Join(dir, scratchName(names))
	write := func(remote *sftp.Client) error {
		if err := remote.RemoveAll(staging); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := remote.MkdirAll(staging); err != nil {
			return err
		}
		defer func() { _ = remote.RemoveAll(staging) }()
		// SFTP creates files readable by all. In here, nobody can open one before its mode is set.
		if err := remote.Chmod(staging, 0o700); err != nil {
			return err
		}
		for _, name := range names {
			if err := errors.Join(writeVerified(remote, path.Join(staging, name), files[name]), ctx.Err()); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		for _, name := range names {
			if err := remote.PosixRename(path.Join(staging, name), path.Join(dir, name)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return remote.RemoveDirectory(staging)
	}
	return c.do(ctx, route{host: host}, func(conn *connection) error { return conn.explain("write to", dir, write(conn.files)) })
}

// RemoveFiles removes the named files from dir, and what an interrupted write of them left. One that
// is not there counts as removed.
func (c *Client) RemoveFiles(ctx context.Context, host, dir string, names ...string) error {
	if err := checkPaths(dir, names); err != nil {
		return err
	}
	return c.do(ctx, route{host: host}, func(conn *connection) error {
		var failures []error
		if err := conn.files.RemoveAll(path.Join(dir, scratchName(names))); !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, err)
		}
		for _, name := range names {
			if err := conn.files.Remove(path.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, err)
			}
		}
		return conn.explain("remove files from", dir, errors.Join(failures...))
	})
}

func writeVerified(remote *sftp.Client, name string, data []byte) error {
	file, err := remote.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if err = file.Chmod(0o600); err == nil {
		_, err = file.Write(data)
	}
	if _, ok := remote.HasExtension("fsync@openssh.com"); ok && err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if file, err = remote.Open(name); err != nil {
		return err
	}
	var stored bytes.Buffer
	_, err = io.Copy(&stored, file)
	if err == nil && !bytes.Equal(stored.Bytes(), data) {
		err = errors.New("the file reads back differently than it was written")
	}
	return errors.Join(err, file.Close())
}

// scratchName goes by the first of the names, so that a later run finds what a killed one had staged.
func scratchName(names []string) string {
	first := ""
	if len(names) > 0 {
		first = slices.Min(names)
	}
	sum := sha256.Sum256([]byte(first))
	return fmt.Sprintf(".terraform-pve-%x", sum[:12])
}

func checkPaths(dir string, names []string) error {
	if !path.IsAbs(dir) {
		return fmt.Errorf("the directory %q is not an absolute path", dir)
	}
	for _, name := range names {
		if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00") {
			return fmt.Errorf("%q is not a plain file name", name)
		}
	}
	return nil
}

func (c *connection) explain(action, dir string, err error) error {
	if err == nil {
		return nil
	}
	return problem.New(fmt.Sprintf("Cannot %s %s on %s", action, dir, c.target.name),
		"Logged in as %s, but got: %w\n\nCheck that the path is a directory, and that its storage is mounted, has room and lets root write (on NFS: no_root_squash).", c.target, err)
}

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
