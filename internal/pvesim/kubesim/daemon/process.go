package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Process is one running server.
type Process struct {
	name   string
	log    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start finds a program and runs it with its output in a file. It inherits no environment,
// so no proxy, kubeconfig or ETCD_* setting of the user's reaches it.
func (g *Group) Start(program string, args ...string) (*Process, error) {
	path, err := Find(program)
	if err != nil {
		return nil, err
	}
	return g.StartPath(path, args...)
}

// StartPath is Start for a program whose absolute path is known.
func (g *Group) StartPath(path string, args ...string) (*Process, error) {
	program := filepath.Base(path)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, fmt.Errorf("starting %s: its group is closed", program)
	}
	log, err := os.CreateTemp(g.Dir, program+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = g.Dir, log, log
	// Less collecting, and no threads spinning for work, take a good part off a Kubernetes server's cost.
	cmd.Env = []string{"HOME=" + g.Dir, "TMPDIR=" + g.Dir, "GOGC=400", "GOMAXPROCS=1"}
	g.Adopt(cmd)
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", program, err)
	}
	p := &Process{name: program, log: log.Name(), cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Await reports the exit status.
		close(p.exited)
	}()
	g.processes = append(g.processes, p)
	return p, nil
}

// Kill ends the process at once and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only when the process has already ended.
	<-p.exited
}

// Await polls until ready returns nil. If the process or ctx ends first, the error quotes its log.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := ready(attempt)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended (%s):\n%s", p.name, p.cmd.ProcessState, p.LogTail())
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w\n%s", p.name, errors.Join(context.Cause(ctx), err), p.LogTail())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// LogTail returns the last lines that the process wrote.
func (p *Process) LogTail() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}
