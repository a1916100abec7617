//go:build linux

package namespaces

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"terraform-provider-pve/internal/pvesim/qmp"
)

// powerOffSignal is SIGRTMIN+4, on which systemd shuts down.
const powerOffSignal = syscall.Signal(38)

// machine is one guest's first process, and what was set up for it on this machine.
type machine struct {
	process *os.Process
	ended   chan struct{} // closed when the process has ended
	exited  chan struct{} // closed when the rest is cleared away too
	agent   *qmp.Agent

	mu       sync.Mutex
	cleanups []func()
	stop     sync.Once
}

func (m *machine) start(cmd *exec.Cmd) error {
	started := make(chan error)
	m.ended = make(chan struct{})
	go func() {
		// The parent-death signal comes when the thread that started the process ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		m.process = cmd.Process
		started <- err
		if err == nil {
			_ = cmd.Wait() // To Proxmox, a guest that crashed has merely stopped.
			close(m.ended)
			m.Stop()
		}
	}()
	return <-started
}

func (m *machine) atStop(cleanup func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cleanups = append(m.cleanups, cleanup)
}

// Stop cuts the power. The kernel kills every process of a namespace when its first one dies.
func (m *machine) Stop() {
	m.stop.Do(func() {
		if m.process != nil {
			_ = m.process.Kill() // It fails only when the guest has already ended.
			<-m.ended
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, cleanup := range slices.Backward(m.cleanups) {
			cleanup()
		}
		close(m.exited)
	})
}

func (m *machine) Shutdown(context.Context) error { return m.process.Signal(powerOffSignal) }

func (m *machine) Exited() <-chan struct{} { return m.exited }

func (m *machine) Agent(ctx context.Context, command string, arguments any) (json.RawMessage, error) {
	return m.agent.Call(ctx, command, arguments)
}
