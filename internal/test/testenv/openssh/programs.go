package openssh

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv/need"
)

// Installed reports whether Start and StartAgent can run. If not, the test has failed or its gap is noted.
func Installed(t testing.TB) bool {
	t.Helper()
	return has(t, "sshd", "ssh-agent") && (os.Geteuid() != 0 || need.Root(t))
}

// Available is Installed for a test that also logs in. That takes root, and Debian's openssh-server and sudo, as on a Proxmox host.
func Available(t testing.TB) bool {
	t.Helper()
	return has(t, SFTPServer, "/usr/sbin/sshd", "ssh-agent", "sudo") && need.Root(t)
}

func has(t testing.TB, names ...string) bool {
	t.Helper()
	for _, name := range names {
		if _, ok := need.System(t, name); !ok {
			return false
		}
	}
	return true
}

// program looks first in /usr/sbin, which is not on an ordinary user's PATH. The sshd there has PAM,
// which one that make fetched earlier lacks.
func program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath("/usr/sbin/" + name)
	if err != nil {
		path, err = daemon.Find(name)
	}
	must(t, err)
	return path
}

func run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
