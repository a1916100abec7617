//go:build linux

package namespaces

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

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

// openSerialPort makes a raw terminal. The guest's end stays open here too, so that ours keeps
// working while no program in the guest has it open.
func (m *machine) openSerialPort() (ours, guests *os.File, err error) {
	blocking, guests, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	m.atStop(func() { _ = guests.Close() })
	// Only a file that is made from a non-blocking descriptor takes deadlines.
	descriptor, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.SetNonblock(descriptor, true)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("opening a serial port: %w", err)
	}
	ours = os.NewFile(uintptr(descriptor), guests.Name())
	m.atStop(func() { _ = ours.Close() })
	_, err = term.MakeRaw(int(guests.Fd()))
	return ours, guests, err
}

func (m *machine) openConsole(logFile string) (*os.File, error) {
	ours, guests, err := m.openSerialPort()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	go func() {
		defer log.Close()
		_, _ = io.Copy(log, ours) // It ends when the guest stops.
	}()
	return guests, nil
}

func (m *machine) openAgentPort() (path string, err error) {
	ours, guests, err := m.openSerialPort()
	if err != nil {
		return "", err
	}
	m.agent = qmp.NewAgent(ours)
	return guests.Name(), nil
}

// enterCgroups moves the guest into a new cgroup in each hierarchy. They are below our own, so that
// whatever limits this process limits the guest too.
func (m *machine) enterCgroups(name string) error {
	ours, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return err
	}
	if !strings.Contains(string(ours), ":devices:") {
		return errors.New("guests in namespaces need cgroup v1: boot this machine with systemd.unified_cgroup_hierarchy=0")
	}
	for line := range strings.Lines(string(ours)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy := strings.TrimPrefix(fields[1], "name=")
		if hierarchy == "" {
			continue // This is cgroup v2, which the guest does not mount.
		}
		dir := filepath.Join("/sys/fs/cgroup", hierarchy, fields[2], name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		m.atStop(func() { removeCgroup(dir) })
		if err := prepareCgroup(hierarchy, dir); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(m.process.Pid)), 0); err != nil {
			return err
		}
	}
	return nil
}

func prepareCgroup(hierarchy, dir string) error {
	switch hierarchy {
	case "cpuset":
		// A new cpuset has no processor and no memory.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(dir, "..", file))
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, file), value, 0)
			}
			if err != nil {
				return err
			}
		}
	case "devices":
		// Not even a privileged pod may open this machine's disks.
		return os.WriteFile(filepath.Join(dir, "devices.deny"), []byte("b *:* rw"), 0)
	}
	return nil
}

// removeCgroup removes the deepest first. One that will not go is empty, and harms nothing.
func removeCgroup(root string) {
	var dirs []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir)
	}
}
