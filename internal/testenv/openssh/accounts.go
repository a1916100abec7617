package openssh

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/testenv/expect"
)

// SFTPServer is where Debian, and so Proxmox, has the program.
const SFTPServer = "/usr/lib/openssh/sftp-server"

// Account describes a user for AddUser.
type Account struct {
	// Sudo allows SFTPServer as root, and nothing else.
	Sudo bool
	// Password is empty for an account that logs in only by key.
	Password string
	// Shell is the name of the login shell; the default is sh.
	Shell string
	// Files go into the home directory, such as a .bashrc.
	Files map[string]string
}

// AddUser makes a system account with a unique name, which it returns, and removes it when the
// test ends. It needs root.
func AddUser(t testing.TB, account Account) string {
	t.Helper()
	name, home := "pvetest-"+strings.ToLower(rand.Text()[:12]), PublicDir(t)
	for file, text := range account.Files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, file)), 0o755))
		must(t, os.WriteFile(filepath.Join(home, file), []byte(text), 0o644))
	}
	// The password * matches nothing, yet does not count as a locked account.
	run(t, "", "useradd", "--no-create-home", "--no-user-group", "--no-log-init", "--home-dir", home,
		"--shell", program(t, cmp.Or(account.Shell, "sh")), "--password", "*", name)
	t.Cleanup(func() { run(t, "", "userdel", "--force", name) })
	run(t, "", "chown", "-R", name, home)
	if account.Password != "" {
		run(t, name+":"+account.Password+"\n", "chpasswd")
	}
	if account.Sudo {
		AddSudoers(t, name+" ALL=(root) NOPASSWD: "+SFTPServer)
	}
	return name
}

// AddSudoers puts lines into a file of their own in /etc/sudoers.d until the test ends.
func AddSudoers(t testing.TB, lines string) {
	t.Helper()
	run(t, lines+"\n", "visudo", "--check", "--file", "-")
	path := "/etc/sudoers.d/pvetest-" + rand.Text()
	must(t, os.WriteFile(path, []byte(lines+"\n"), 0o440))
	t.Cleanup(func() { must(t, os.Remove(path)) })
}

// program also looks where Debian keeps what is not on an ordinary user's PATH.
func program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		path, err = exec.LookPath("/usr/sbin/" + name)
	}
	if err != nil {
		t.Fatalf("%s is not installed; these tests use the packages openssh-server, sudo, zsh, fish and tcsh", name)
	}
	return path
}

func run(t testing.TB, stdin, name string, args ...string) {
	t.Helper()
	command := exec.CommandContext(context.Background(), program(t, name), args...)
	command.Stdin = strings.NewReader(stdin)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

var must = expect.NoError
