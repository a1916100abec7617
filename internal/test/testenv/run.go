package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/need"
)

// commandPatience ends a command that hangs, so that the test can show its output.
const commandPatience = 2 * await.Patience

var standardFlags = map[string][]string{
	"apply":    {"-json", "-auto-approve"},
	"destroy":  {"-json", "-auto-approve"},
	"plan":     {"-json"},
	"refresh":  {"-json"},
	"validate": {"-json"},
	"import":   {"-no-color"},
}

// Running is a command in the background. It is killed when the test ends.
type Running struct {
	t              testing.TB
	cmd            *exec.Cmd
	group          *daemon.Group
	stdout, stderr lockedBuffer
	done           chan struct{}
	took           time.Duration
}

// Start begins a command and returns at once. The command has providers of its own, so that a kill ends them too.
func (w *Workspace) Start(command string, args ...string) *Running {
	w.t.Helper()
	return w.start(Environ(w.Env), command, args)
}

func (w *Workspace) start(env []string, command string, args []string) *Running {
	w.t.Helper()
	cmd := exec.Command(need.Program(w.t, string(w.cli)), slices.Concat([]string{command}, standardFlags[command], args)...)
	group, err := daemon.NewGroup("testenv-cli")
	must(w.t, err)
	w.t.Cleanup(func() { must(w.t, group.Close()) })
	r := &Running{t: w.t, cmd: cmd, group: group, done: make(chan struct{})}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = w.Dir, env, &r.stdout, &r.stderr
	group.Adopt(cmd)
	must(w.t, cmd.Start())
	began := time.Now()
	go func() {
		_ = cmd.Wait() // The Result has the exit code.
		r.took = time.Since(began)
		close(r.done)
	}()
	return r
}

// Done is closed when the command has ended.
func (r *Running) Done() <-chan struct{} { return r.done }

// Output is what the command has printed so far.
func (r *Running) Output() string { return r.stdout.String() + r.stderr.String() }

// Interrupt is one Ctrl-C. Follow it with Wait.
func (r *Running) Interrupt() {
	r.t.Helper()
	must(r.t, r.cmd.Process.Signal(os.Interrupt))
}

// Kill ends the CLI and the provider at once, as a lost CI runner would.
func (r *Running) Kill() {
	r.t.Helper()
	must(r.t, r.group.Close())
	<-r.done
}

// Wait returns when the command has ended, well or badly.
func (r *Running) Wait() *Result {
	r.t.Helper()
	select {
	case <-r.done:
	case <-time.After(commandPatience):
		r.Kill()
		r.t.Fatalf("%s hangs:\n%s", r.cmd, r.Output())
	}
	must(r.t, r.group.Close())
	worked := r.cmd.ProcessState.UserTime() + r.cmd.ProcessState.SystemTime()
	r.t.Logf("%s took %.2f s, and %.2f s of processor time", r.cmd.Args[1], r.took.Seconds(), worked.Seconds())
	return newResult(r.t, r.cmd.String(), r.cmd.ProcessState.ExitCode(), r.stdout.String(), r.stderr.String())
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
