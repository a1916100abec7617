// Package reattach lets all commands of a workspace share one provider process, as under a debugger.
// Left alone, the CLI starts the provider three or four times for each command, which is nearly half of
// what a small command costs. Each command still configures the provider anew.
//
// Such a provider is not the CLI's child. It outlives a kill, cannot read -parallelism, and adds nothing
// to TF_LOG. So a command that runs in the background, or has one of those settings, starts its own.
package reattach

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// magicCookie is the public constant by which a plugin knows that it was not started by hand.
const magicCookie = "TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"

var providerDir = regexp.MustCompile(regexp.QuoteMeta(testenv.ProviderAddress) + `" = "([^"]+)"`)

// shared is a provider that has the workspace's present environment.
type shared struct {
	t         testing.TB
	workspace *testenv.Workspace
	program   string
	group     *daemon.Group

	provider *exec.Cmd
	env      map[string]string
	socket   string
	stderr   bytes.Buffer
}

// Provider makes the workspace's commands share a provider, which starts again after an edit of Env. It returns ws.
func Provider(t testing.TB, ws *testenv.Workspace) *testenv.Workspace {
	t.Helper()
	settings, err := os.ReadFile(ws.Env["TF_CLI_CONFIG_FILE"])
	expect.NoError(t, err)
	group, err := daemon.NewGroup("reattach")
	expect.NoError(t, err)
	s := &shared{t: t, workspace: ws, group: group, program: filepath.Join(string(providerDir.FindSubmatch(settings)[1]), "terraform-provider-pve")}
	t.Cleanup(func() {
		s.stop()
		expect.NoError(t, group.Close())
	})
	ws.SharedProvider = s.address
	return ws
}

// Detach has the CLI start its own providers from the next command on. Two provider blocks need that.
func Detach(ws *testenv.Workspace) { ws.SharedProvider = nil }

func (s *shared) address() string {
	s.t.Helper()
	if !maps.Equal(s.env, s.workspace.Env) {
		s.stop()
		expect.NoError(s.t, s.start())
	}
	return fmt.Sprintf(`{%q: {"Protocol": "grpc", "ProtocolVersion": 6, "Pid": %d, "Test": true, "Addr": {"Network": "unix", "String": %q}}}`,
		testenv.ProviderAddress, s.provider.Process.Pid, s.socket)
}

func (s *shared) start() error {
	env := maps.Clone(s.workspace.Env)
	provider := exec.Command(s.program)
	// A process that lasts has to collect its garbage.
	provider.Dir, provider.Env = s.workspace.Dir, append(testenv.Environ(env), magicCookie, "GOGC=100")
	s.stderr.Reset()
	provider.Stderr = &s.stderr
	s.group.Adopt(provider)
	output, err := provider.StdoutPipe()
	if err != nil {
		return err
	}
	if err := provider.Start(); err != nil {
		return err
	}
	s.provider = provider
	handshake, _ := bufio.NewReader(output).ReadString('\n')
	fields := strings.Split(handshake, "|") // 1|6|unix|SOCKET|grpc|
	if len(fields) < 4 {
		return fmt.Errorf("its handshake is %q", handshake)
	}
	s.env, s.socket = env, fields[3]
	return nil
}

func (s *shared) stop() {
	if s.provider == nil {
		return
	}
	_ = s.provider.Process.Kill()
	_ = s.provider.Wait()
	if s.provider.ProcessState.Exited() {
		s.t.Errorf("the shared provider ended by itself:\n%s", &s.stderr)
	}
	s.provider, s.env = nil, nil
}
