package qemu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"syscall"
	"time"

	"terraform-provider-pve/internal/pvesim/qmp"
)

const pingTimeout = 3 * time.Second

// machine is one QEMU process.
type machine struct {
	cmd                        *exec.Cmd
	exited                     chan struct{}
	agentSocket, monitorSocket string
	agent                      *qmp.Agent // nil when the VM has no port for one
}

// start returns when QEMU has accepted its arguments.
func (m *machine) start() error {
	var output bytes.Buffer
	m.cmd.Stdout, m.cmd.Stderr = &output, &output
	if err := m.cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = m.cmd.Wait() // To Proxmox, a guest that crashed has merely stopped.
		close(m.exited)
	}()
	for qmp.Monitor(context.Background(), m.monitorSocket, "query-status") != nil {
		select {
		case <-m.exited:
			return fmt.Errorf("QEMU exited with code %d: %s", m.cmd.ProcessState.ExitCode(), &output)
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

func (m *machine) connectAgent() error {
	conn, err := net.Dial("unix", m.agentSocket)
	if err != nil {
		return err
	}
	m.agent = qmp.NewAgent(conn)
	go func() {
		<-m.exited
		_ = conn.Close()
	}()
	return nil
}

func (m *machine) Agent(ctx context.Context, command string, arguments any) (json.RawMessage, error) {
	if m.agent == nil {
		return nil, errors.New("the VM has no port for a guest agent")
	}
	return m.agent.Call(ctx, command, arguments)
}

func (m *machine) Exited() <-chan struct{} { return m.exited }

// Stop cuts the power. Unlike SIGKILL, SIGTERM lets QEMU write its caches to the overlays.
func (m *machine) Stop() {
	_ = m.cmd.Process.Signal(syscall.SIGTERM) // It fails only when QEMU has already ended.
	<-m.exited
}

// Shutdown asks through the agent where one answers, and otherwise presses the power button.
func (m *machine) Shutdown(ctx context.Context) error {
	ping, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if m.agent != nil && m.agent.Shutdown(ping) == nil {
		return nil
	}
	return qmp.Monitor(ctx, m.monitorSocket, "system_powerdown")
}
