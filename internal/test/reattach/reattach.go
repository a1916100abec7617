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
	"io"
	"maps"
	"net"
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

// relay passes the CLI's connections on to a provider that has the workspace's present environment.
type relay struct {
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
	t.Cleanup(func() { expect.NoError(t, group.Close()) })
	listener, err := net.Listen("unix", filepath.Join(group.Dir, "relay"))
	expect.NoError(t, err)
	ws.SharedProvider = fmt.Sprintf(`{%q: {"Protocol": "grpc", "ProtocolVersion": 6, "Pid": %d, "Test": true, "Addr": {"Network": "unix", "String": %q}}}`,
		testenv.ProviderAddress, os.Getpid(), listener.Addr())

	r := &relay{t: t, workspace: ws, group: group, program: filepath.Join(string(providerDir.FindSubmatch(settings)[1]), "terraform-provider-pve")}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		r.serve(listener)
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-ended
	})
	return ws
}

// Detach has the CLI start its own providers from the next command on. Two provider blocks need that.
func Detach(ws *testenv.Workspace) { ws.SharedProvider = "" }

func (r *relay) serve(listener net.Listener) {
	defer r.stop()
	for {
		cli, err := listener.Accept()
		if err != nil {
			return
		}
		provider, err := r.dial()
		if err != nil {
			r.t.Errorf("reaching the shared provider: %v", err)
			_ = cli.Close()
			continue
		}
		go forward(cli, provider)
		go forward(provider, cli)
	}
}

func forward(from, to net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

func (r *relay) dial() (net.Conn, error) {
	if !maps.Equal(r.env, r.workspace.Env) {
		r.stop()
		if err := r.start(); err != nil {
			return nil, err
		}
	}
	return net.Dial("unix", r.socket)
}

func (r *relay) start() error {
	env := maps.Clone(r.workspace.Env)
	provider := exec.Command(r.program)
	// A process that lasts has to collect its garbage.
	provider.Dir, provider.Env = r.workspace.Dir, append(testenv.Environ(env), magicCookie, "GOGC=100")
	r.stderr.Reset()
	provider.Stderr = &r.stderr
	r.group.Adopt(provider)
	output, err := provider.StdoutPipe()
	if err != nil {
		return err
	}
	if err := provider.Start(); err != nil {
		return err
	}
	r.provider = provider
	handshake, _ := bufio.NewReader(output).ReadString('\n')
	fields := strings.Split(handshake, "|") // 1|6|unix|SOCKET|grpc|
	if len(fields) < 4 {
		return fmt.Errorf("its handshake is %q", handshake)
	}
	r.env, r.socket = env, fields[3]
	return nil
}

func (r *relay) stop() {
	if r.provider == nil {
		return
	}
	_ = r.provider.Process.Kill()
	_ = r.provider.Wait()
	if r.provider.ProcessState.Exited() {
		r.t.Errorf("the shared provider ended by itself:\n%s", &r.stderr)
	}
	r.provider, r.env = nil, nil
}
