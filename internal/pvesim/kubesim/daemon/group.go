// Package daemon runs real servers that cannot outlive the process that started them.
package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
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

// Close kills the processes and removes the directory.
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
