package qemu

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"syscall"
	"time"
)

const pingTimeout = 3 * time.Second

// Machine is one QEMU process.
type Machine struct {
	Name string

	cmd                        *exec.Cmd
	exited                     chan struct{}
	hasAgent                   bool
	agentSocket, monitorSocket string
	agentTurn                  chan struct{} // the agent has one line, for one caller at a time
}

// start returns when QEMU has accepted its arguments.
func (m *Machine) start() error {
	var output bytes.Buffer
	m.cmd.Stdout, m.cmd.Stderr = &output, &output
	if err := m.cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = m.cmd.Wait() // To Proxmox, a guest that crashed has merely stopped.
		close(m.exited)
	}()
	for m.monitor(context.Background(), "query-status") != nil {
		select {
		case <-m.exited:
			return fmt.Errorf("QEMU exited with code %d: %s", m.cmd.ProcessState.ExitCode(), &output)
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

// Exited is closed when the guest is off.
func (m *Machine) Exited() <-chan struct{} { return m.exited }

// Stop cuts the power. Unlike SIGKILL, SIGTERM lets QEMU write its caches to the overlays.
func (m *Machine) Stop() {
	_ = m.cmd.Process.Signal(syscall.SIGTERM) // It fails only when QEMU has already ended.
	<-m.exited
}

// Shutdown asks through the agent where one answers, and otherwise presses the power button.
func (m *Machine) Shutdown(ctx context.Context) error {
	if m.hasAgent {
		ping, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		// The agent does not reply to this command.
		if m.withAgent(ping, func(c *connection) error { return c.send("guest-shutdown", nil) }) == nil {
			return nil
		}
	}
	return m.monitor(ctx, "system_powerdown")
}

func (m *Machine) monitor(ctx context.Context, command string) error {
	return dial(ctx, m.monitorSocket, func(c *connection) error {
		if _, err := c.call("qmp_capabilities", nil); err != nil {
			return err
		}
		_, err := c.call(command, nil)
		return err
	})
}
