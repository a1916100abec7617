package hostshell_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"terraform-provider-pve/internal/pvesim/hostshell"
)

type rig struct {
	*hostshell.Fleet
	t    *testing.T
	dir  string
	down atomic.Bool
}

func (r *rig) HostRoot(host string) string { return filepath.Join(r.dir, host) }
func (r *rig) HostDown(string) bool        { return r.down.Load() }

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	must(t, os.Mkdir(r.HostRoot("nfs"), 0o755))
	for _, host := range []string{"pve1", "pve2"} {
		must(t, os.Mkdir(r.HostRoot(host), 0o755), os.Symlink(r.HostRoot("nfs"), filepath.Join(r.HostRoot(host), "shared")))
	}
	var err error
	r.Fleet, err = hostshell.Start(r, []string{"pve1", "pve2"})
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

func (r *rig) dial(user, host, key string) (*ssh.Client, error) {
	env, err := r.Env(r.t.TempDir())
	must(r.t, err)
	known, err := knownhosts.New(env["PVE_SSH_KNOWN_HOSTS"])
	must(r.t, err)
	signer, err := ssh.ParsePrivateKey([]byte(key))
	must(r.t, err)
	return ssh.Dial("tcp", r.Addresses()[host], &ssh.ClientConfig{User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: known})
}

func (r *rig) login(host string) *ssh.Client {
	client, err := r.dial("root", host, r.PrivateKey())
	must(r.t, err)
	return client
}

func (r *rig) sftp(host string) *sftp.Client {
	client, err := sftp.NewClient(r.login(host))
	must(r.t, err)
	return client
}

func write(t *testing.T, client *sftp.Client, name, text string) {
	t.Helper()
	file, err := client.Create(name)
	must(t, err)
	_, err = file.Write([]byte(text))
	must(t, err, file.Chmod(0o600), file.Close())
}

func TestOnlyPosixRenameReplacesAFile(t *testing.T) {
	r := start(t)
	client := r.sftp("pve1")
	must(t, client.MkdirAll("/var/snippets"))
	write(t, client, "/var/snippets/a", "old")
	write(t, client, "/var/snippets/a.tmp", "new")
	if client.Rename("/var/snippets/a.tmp", "/var/snippets/a") == nil {
		t.Error("a plain rename replaced a file")
	}
	must(t, client.PosixRename("/var/snippets/a.tmp", "/var/snippets/a"))
	name := filepath.Join(r.HostRoot("pve1"), "var/snippets/a")
	text, readErr := os.ReadFile(name)
	info, err := os.Stat(name)
	must(t, readErr, err)
	if string(text) != "new" || info.Mode() != 0o600 {
		t.Errorf("holds %q with mode %v", text, info.Mode())
	}
	must(t, client.Remove("/var/snippets/a"))
	if err := client.Remove("/var/snippets/a"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("removing it again: %v", err)
	}
}

func TestHostsShareOnlySharedStorage(t *testing.T) {
	r := start(t)
	first, second := r.sftp("pve1"), r.sftp("pve2")
	write(t, first, "/shared/a", "x")
	write(t, first, "/a", "x")
	if list, err := second.ReadDir("/shared"); err != nil || len(list) != 1 {
		t.Errorf("pve2 lists %v, %v", list, err)
	}
	if _, err := second.Stat("/a"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("pve2 sees pve1's file: %v", err)
	}
}

func TestPathsStayInsideTheHost(t *testing.T) {
	r := start(t)
	client := r.sftp("pve1")
	write(t, client, "/shared/../../up", "x")
	_, err := os.Stat(filepath.Join(r.HostRoot("pve1"), "up"))
	must(t, err)
	if client.Symlink(r.dir, "/out") == nil || client.PosixRename("/shared", "/moved") == nil || client.Remove("/shared") == nil {
		t.Error("a client made, moved or removed a link")
	}
}

func TestOnlyRootWithTheKeyLogsIn(t *testing.T) {
	r := start(t)
	if _, err := r.dial("admin", "pve1", r.PrivateKey()); err == nil {
		t.Error("another user logged in")
	}
	if _, err := r.dial("root", "pve1", start(t).PrivateKey()); err == nil {
		t.Error("another key logged in")
	}
}

func TestCommandsAreEmulatedOrNotFound(t *testing.T) {
	r := start(t)
	r.Handle("ceph", func(call hostshell.Call) uint32 {
		fmt.Fprint(call.Stdout, call.Host, ": ", call.Line)
		return 0
	})
	run := func(line string) (string, error) {
		session, err := r.login("pve2").NewSession()
		must(t, err)
		out, err := session.Output(line)
		return string(out), err
	}
	if out, err := run("ceph fsid"); err != nil || out != "pve2: ceph fsid" {
		t.Errorf("ceph: %q, %v", out, err)
	}
	_, err := run("true")
	if exit, ok := errors.AsType[*ssh.ExitError](err); !ok || exit.ExitStatus() != 127 {
		t.Errorf("true: %v", err)
	}
}

func TestADownHostDropsAndRefusesConnections(t *testing.T) {
	r := start(t)
	client := r.sftp("pve1")
	r.down.Store(true)
	if _, err := client.Stat("/"); err == nil {
		t.Error("an open connection still works")
	}
	if _, err := r.dial("root", "pve1", r.PrivateKey()); err == nil {
		t.Error("a new connection works")
	}
	r.down.Store(false)
	_, err := r.sftp("pve1").Stat("/")
	must(t, err)
}
