//go:build linux

package namespaces

import (
	"fmt"
	"io"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"terraform-provider-pve/internal/pvesim/qmp"
)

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
