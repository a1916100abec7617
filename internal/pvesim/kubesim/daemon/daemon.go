// Package daemon runs real servers that cannot outlive the process that started them.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// The watchdog's input ends when its parent dies, however that happens. Unlike a parent-death
// signal this works on macOS too, and it removes the files. It leads the group that it kills.
const watchdogScript = `read -r _; rm -rf -- "$1"; kill -s KILL 0`

// Group is a temporary directory and the processes that work in it.
type Group struct {
	Dir string

	watchdog      *exec.Cmd
	watchdogInput io.Closer

	mu            sync.Mutex
	processes     []*Process
	reservedPorts []io.Closer
	closed        bool
}

// NewGroup makes an empty group whose directory's name starts with prefix.
func NewGroup(prefix string) (*Group, error) {
	dir, err := os.MkdirTemp("", prefix+"-")
	if err != nil {
		return nil, err
	}
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript, "watchdog", dir)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting a watchdog: %w", err), os.Remove(dir))
	}
	return &Group{Dir: dir, watchdog: watchdog, watchdogInput: lifeline}, nil
}

// Adopt makes a command that has not started yet, and all its children, die with the group.
func (g *Group) Adopt(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.watchdog.Process.Pid}
}

func (g *Group) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil
	}
	g.closed = true
	for _, p := range g.processes {
		p.Kill()
	}
	for _, claim := range g.reservedPorts {
		_ = claim.Close()
	}
	_ = g.watchdogInput.Close()
	_ = g.watchdog.Wait() // It always ends by its own SIGKILL.
	return os.RemoveAll(g.Dir)
}

// The kernel hands out no port this low by itself, to a listener or to an outgoing connection. Ceph's
// daemons search below the range, and Kubernetes' node ports lie above it.
const lowestPort, highestPort = 10300, 29999

// Ports reserves n loopback TCP ports until the group closes, so that a server can start on one much
// later, or start again. Holding the UDP port of the same number keeps other groups off it, in any process.
func (g *Group) Ports(n int) ([]int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, errors.New("reserving ports: the group is closed")
	}
	var ports []int
	var err error
	for range 1000 {
		port := lowestPort + rand.IntN(highestPort-lowestPort+1)
		if err = g.reserve(port); err == nil {
			ports = append(ports, port)
		}
		if len(ports) == n {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("no %d free ports from %d to %d: %w", n, lowestPort, highestPort, err)
}

func (g *Group) reserve(port int) error {
	loopback := net.IPv4(127, 0, 0, 1)
	claim, err := net.ListenUDP("udp4", &net.UDPAddr{IP: loopback, Port: port})
	if err != nil {
		return err
	}
	probe, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback, Port: port})
	if err != nil {
		return errors.Join(err, claim.Close())
	}
	g.reservedPorts = append(g.reservedPorts, claim)
	return probe.Close()
}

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

func (p *Process) LogTail() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}

// Find returns the absolute path of a program. The project's .tools/bin comes before PATH,
// because make puts a program there only when the one on PATH is missing or too old.
func Find(name string) (string, error) {
	for _, root := range projectRoots() {
		if path, err := exec.LookPath(filepath.Join(root, ".tools", "bin", name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is not on PATH: install it, or run `make tools` in the provider's source tree", name)
	}
	return filepath.Abs(path)
}

// projectRoots lists the folder above this program's bin/, and the module that a test runs in.
func projectRoots() []string {
	var roots []string
	if self, err := os.Executable(); err == nil {
		if self, err = filepath.EvalSymlinks(self); err == nil && filepath.Base(filepath.Dir(self)) == "bin" {
			roots = append(roots, filepath.Dir(filepath.Dir(self)))
		}
	}
	if root, err := ModuleRoot(); err == nil {
		roots = append(roots, root)
	}
	return roots
}

// ModuleRoot returns the top of the provider's source tree, when the working directory is inside it.
func ModuleRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "pvesim")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not inside the provider's source tree", start)
}
