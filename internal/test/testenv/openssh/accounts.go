package openssh

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"terraform-provider-pve/internal/test/testenv/expect"
)

// SFTPServer is where Debian, and so Proxmox, has the program.
const SFTPServer = "/usr/lib/openssh/sftp-server"

const (
	firstUID = 50000
	nobody   = 65534
	// noPassword matches nothing, yet does not count as a locked account.
	noPassword = "*"
)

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

// addSystemAccounts starts the files that stand in for the machine's. sshd runs as root only if there is a user sshd.
func (s *Server) addSystemAccounts(t testing.TB) {
	t.Helper()
	must(t, os.Mkdir(filepath.Join(s.dir, "sudoers.d"), 0o755))
	s.write(t, "passwd", 0o644, "")
	s.write(t, "shadow", 0o600, "")
	s.addAccount(t, "root", noPassword, 0, 0, t.TempDir(), "/bin/sh")
	s.addAccount(t, "sshd", noPassword, nobody, nobody, "/", "/bin/false")
}

// addAccount appends, since a running sshd may be reading the files.
func (s *Server) addAccount(t testing.TB, name, hash string, uid, gid int, home, shell string) {
	t.Helper()
	for file, line := range map[string]string{
		"passwd": fmt.Sprintf("%s:x:%d:%d::%s:%s\n", name, uid, gid, home, shell),
		"shadow": fmt.Sprintf("%s:%s:::::::\n", name, hash),
	} {
		f, err := os.OpenFile(filepath.Join(s.dir, file), os.O_WRONLY|os.O_APPEND, 0)
		must(t, err)
		_, err = f.WriteString(line)
		must(t, cmp.Or(err, f.Close()))
	}
}

// AddUser makes an account that only this server knows, and returns its name. It needs Available.
func (s *Server) AddUser(t testing.TB, account Account) string {
	t.Helper()
	uid := firstUID + int(s.users.Add(1))
	name, home := fmt.Sprint("user", uid), PublicDir(t)
	for file, text := range account.Files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, file)), 0o755))
		must(t, os.WriteFile(filepath.Join(home, file), []byte(text), 0o644))
	}
	must(t, filepath.WalkDir(home, func(path string, _ fs.DirEntry, err error) error { return cmp.Or(err, os.Chown(path, uid, nobody)) }))
	hash := []byte(noPassword)
	if account.Password != "" {
		var err error
		hash, err = bcrypt.GenerateFromPassword([]byte(account.Password), bcrypt.MinCost)
		must(t, err)
	}
	s.addAccount(t, name, string(hash), uid, nobody, home, program(t, cmp.Or(account.Shell, "sh")))
	if account.Sudo {
		s.AddSudoers(t, name+" ALL=(root) NOPASSWD: "+SFTPServer)
	}
	return name
}

// AddSudoers gives lines to the sudo that this server's logins run.
func (s *Server) AddSudoers(t testing.TB, lines string) {
	t.Helper()
	check := exec.CommandContext(t.Context(), program(t, "visudo"), "--check", "--file", "-")
	check.Stdin = strings.NewReader(lines + "\n")
	must(t, run(check))
	s.write(t, filepath.Join("sudoers.d", rand.Text()), 0o440, lines+"\n")
}

var must = expect.NoError
